# shellcheck shell=bash disable=SC2154 # setup.sh, which includes this file, sets $root
# Finds and installs Debian packages: with apt-get as root or through a sudo that asks for no password,
# and otherwise by unpacking them into build-packages/ in the checkout.
#
# Unpacked packages are reached through one compiler wrapper. It records their folder in each program
# that it links, so that the programs run without any variable set.

prefix=$root/build-packages
private_cc=$prefix/cc
system_cc=${CC:-$(command -v cc || echo gcc)}

has_program() {
    command -v "$1" >/dev/null
}

has_header() {
    local words
    read -ra words <<<"${CC:-cc}"
    "${words[@]}" -E -x c - <<<"#include <$1>" &>/dev/null
}

has_library() {
    pkg-config --exists "$1" 2>/dev/null
}

# missing_packages NEED...: prints the package of each need that is not met.
missing_packages() {
    local need kind name package
    for need in "$@"; do
        IFS=: read -r kind name package <<<"$need"
        [[ $kind == program ]] && name=${name%% *} # $CC may hold options
        "has_$kind" "$name" || echo "$package"
    done
}

# A source that cannot be reached fails the update, but matters only if the installation fails too.
apt_install() {
    "${apt[@]}" update &>/dev/null </dev/null || say "apt-get update failed; trying the lists at hand"
    quietly "${apt[@]}" install --yes --no-install-recommends "$@" || die "apt-get could not get: $*"
}

install_system_wide() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
    ((EUID == 0)) || apt=(sudo -n "${apt[@]}")
    apt_install "$@"
}

# Fetches the packages, and whatever they need that the system lacks, and unpacks them.
unpack() {
    local state=$prefix/apt archive
    local apt=(apt-get -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=1
        -o APT::Get::Download-Only=1)
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$prefix"/usr/{bin,lib}
    ln -sfn usr/bin "$prefix/bin"
    ln -sfn usr/lib "$prefix/lib"
    apt_install "$@"
    for archive in "$state"/archives/*.deb; do
        [[ -f $archive ]] || continue
        # Upgrades are left out: a second C library would not work with the system's loader.
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$(dpkg-deb -f "$archive" Package)" 2>&1) == installed* ]] ||
            dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$prefix"
    done
    rm -rf "$state"
}

# A link may be absolute and mean a file that we unpacked, or relative and mean one of the system's.
repair_links() {
    local link target
    while IFS= read -r -d '' link; do
        target=$(readlink "$link")
        [[ $target == /* ]] || target=$(realpath -ms "$(dirname "${link#"$prefix"}")/$target")
        [[ -e $prefix$target ]] && target=$prefix$target
        [[ ! -e $target ]] || ln -sfn "$target" "$link"
    done < <(find "$prefix"/usr/{bin,lib} -xtype l -print0)
}

# pkg-config files and linker scripts hold absolute paths.
repair_paths() {
    # shellcheck disable=SC2016 # pkg-config expands this variable
    local usr='${pcfiledir}/../../..'
    find "$prefix"/usr/lib/*/pkgconfig -name '*.pc' -type f -exec sed -i -E "s#(=|-I|-L)/usr\b#\1$usr#g" {} + \
        2>/dev/null || true
    find "$prefix"/usr/lib -name libc.so -type f -exec sed -i -E 's#/[^ ]*/(libc_nonshared\.a)#\1#' {} +
}

write_compiler_wrapper() {
    local compiler=$system_cc headers=$prefix/usr/include libraries
    [[ -x $prefix/usr/bin/gcc ]] && compiler=$(printf %q "$prefix/usr/bin/gcc")
    libraries=$(library_folder)
    # Unlike a run path, an old-style rpath also serves the libraries that our libraries need.
    cat >"$private_cc.new" <<EOF
#!/bin/bash
export PATH=$(printf %q "$prefix/usr/bin"):\$PATH
export LD_LIBRARY_PATH=$(printf %q "$libraries")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
linking=($(printf '%q ' -L "$libraries" -Xlinker -rpath -Xlinker "$libraries" -Wl,--disable-new-dtags))
for argument; do [[ \$argument != -[cSEv] ]] || linking=(); done
exec $compiler $(printf '%q ' -B "$libraries" -idirafter "$headers/${libraries##*/}" -idirafter "$headers") \\
    "\$@" "\${linking[@]}"
EOF
    chmod +x "$private_cc.new"
    mv "$private_cc.new" "$private_cc"
}

library_folder() {
    echo "$prefix/usr/lib/$(uname -m)-linux-gnu"
}

# Debian's installation scripts, which we do not run, would choose these among their alternatives.
choose_alternatives() {
    local folder
    folder=$(library_folder)/pkgconfig
    [[ ! -f $folder/hdf5-serial.pc ]] || ln -sf hdf5-serial.pc "$folder/hdf5.pc"
}

install_privately() {
    say "without root, so unpacking them into $prefix"
    rm -f "$private_cc" # it is written last, and so marks a finished installation
    unpack "$@"
    repair_links
    repair_paths
    choose_alternatives
    write_compiler_wrapper
}

use_private_packages() {
    [[ -x $private_cc && $PATH != "$prefix":* ]] || return 0
    local libraries
    libraries=$(library_folder)
    export PATH=$prefix:$prefix/usr/bin:$PATH
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export PKG_CONFIG_PATH=$libraries/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    export CMAKE_PREFIX_PATH=$prefix/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    unset CC
}

# provide NEED...: installs the package of each need that is not met.
provide() {
    local packages
    use_private_packages
    mapfile -t packages < <(missing_packages "$@")
    ((${#packages[@]})) || return 0
    has_program apt-get || die "there is no apt-get here; install your system's equivalents of: ${packages[*]}"
    say "installing ${packages[*]}"
    if ((EUID == 0)) || sudo -n apt-get --version &>/dev/null; then
        install_system_wide "${packages[@]}"
    else
        install_privately "${packages[@]}"
        use_private_packages
    fi
    mapfile -t packages < <(missing_packages "$@")
    ((${#packages[@]} == 0)) || die "installed, but still cannot use: ${packages[*]}"
}
