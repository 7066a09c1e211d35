# shellcheck shell=bash
# Shared by the scripts beside it: installs what is missing, configures and builds.
#
# Messages go to standard error. With nothing missing, nothing here touches the network.
# $HONE_CMAKE_OPTIONS, such as -DHONE_CUDA=OFF, is passed on to CMake.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"

# Each need is KIND:NAME:DEBIAN-PACKAGE.
# shellcheck disable=SC2034 # the scripts choose among these
build_needs=(
    "program:${CC:-cc}:gcc" header:stdio.h:libc6-dev
    program:cmake:cmake program:ninja:ninja-build program:pkg-config:pkg-config
    library:libzip:libzip-dev library:jansson:libjansson-dev library:libxxhash:libxxhash-dev
    library:glib-2.0:libglib2.0-dev library:sqlite3:libsqlite3-dev
    library:hdf5:libhdf5-dev library:papi:libpapi-dev
)
# shellcheck disable=SC2034
test_needs=("${build_needs[@]}" library:criterion:libcriterion-dev program:h5dump:hdf5-tools)

say() {
    echo "hone: $*" >&2
}

die() {
    say "$@"
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails, and leaves it in $output.
quietly() {
    output=$("$@" 2>&1 </dev/null) && return
    echo "$output" >&2
    return 1
}

# locked COMMAND...: runs it while no other script sets up this checkout.
locked() {
    mkdir -p "$root/build" || die "cannot create $root/build"
    {
        flock -n 9 || { say "waiting for another build" && flock 9; }
        "$@" 9>&-
    } 9>>"$root/build/setup.lock"
}

# CMake cannot reuse the cache of a checkout that has moved, nor change its compiler.
drop_stale_cache() {
    local cache=$1/CMakeCache.txt
    [[ -f $cache ]] || return 0
    if ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$cache" ||
        { [[ -x $private_cc ]] && ! grep -qF "=$private_cc" "$cache"; }; then
        rm -rf "$cache" "$1/CMakeFiles"
    fi
}

# What CMake must look for again if it appears or goes.
optional_parts() {
    pkg-config --modversion criterion 2>/dev/null || true
    command -v nvcc /usr/local/cuda/bin/nvcc "${CUDAToolkit_ROOT:-}/bin/nvcc" || true
}

# configure FOLDER OPTION...: runs CMake unless it last succeeded there with the same options.
configure() {
    local folder=$1 options
    read -ra options <<<"${HONE_CMAKE_OPTIONS:-}"
    options+=("${@:2}")
    [[ -x $private_cc ]] && options+=("-DCMAKE_C_COMPILER=$private_cc")
    local stamp=$folder/setup.stamp state
    state="$root ${options[*]} $(optional_parts)"
    [[ -f $folder/CMakeCache.txt && -f $stamp && $(<"$stamp") == "$state" ]] && return

    say "building in $folder"
    drop_stale_cache "$folder"
    # As a variable, the generator yields to that of a folder that was configured by hand.
    quietly env CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" "${options[@]}" || die "CMake failed"
    sed -n 's/^-- Hone: /hone: /p' <<<"$output" >&2
    echo "$state" >"$stamp"
}

# build FOLDER "TARGET..." OPTION...: brings the targets up to date, in a folder of the checkout.
build() {
    local folder=$root/$1 targets
    read -ra targets <<<"$2"
    configure "$folder" "${@:3}"
    quietly cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}" || die "the build failed"
}
