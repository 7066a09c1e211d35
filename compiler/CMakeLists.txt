# libhone. A folder includes only those before it.
set(folders base sym graph ops import passes grad loops fuse codegen cpu cuda runtime api)

list(TRANSFORM folders APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/compiler/tests/")
if(CUDAToolkit_FOUND)
  list(FILTER sources EXCLUDE REGEX "/compiler/cuda/absent\\.c$")
else()
  list(FILTER sources EXCLUDE REGEX "/compiler/cuda/(templates/)?[^/]*$")
  list(APPEND sources cuda/absent.c)
endif()

file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*)
add_custom_command(OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${kernel_files} ${sources} VERBATIM)

# Tests reach the internals through the static library; users get only hone.h's functions.
add_library(hone_internal STATIC ${sources} embedded.c)
target_include_directories(hone_internal PUBLIC include .)
target_compile_definitions(hone_internal PRIVATE HONE_VERSION="${PROJECT_VERSION}")
set_property(SOURCE cpu/toolchain.c APPEND PROPERTY COMPILE_DEFINITIONS HONE_BUILD_CC="${CMAKE_C_COMPILER}")
target_link_libraries(hone_internal PUBLIC PkgConfig::JANSSON PkgConfig::XXHASH PkgConfig::ZIP
                                           Threads::Threads ${CMAKE_DL_LIBS} m)
if(CUDAToolkit_FOUND)
  target_link_libraries(hone_internal PUBLIC CUDA::cudart)
  set_source_files_properties(cuda/compile.c PROPERTIES COMPILE_DEFINITIONS # it loads NVRTC on first use
    "HONE_NVRTC_NAME=\"libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}\";HONE_NVRTC_FOLDER=\"${CUDAToolkit_LIBRARY_DIR}\"")
endif()

file(CONFIGURE OUTPUT library.c CONTENT "typedef int all_code_comes_from_hone_internal;\n")
add_library(hone SHARED ${CMAKE_CURRENT_BINARY_DIR}/library.c)
target_include_directories(hone INTERFACE include)
target_link_libraries(hone PRIVATE -Wl,--whole-archive hone_internal -Wl,--no-whole-archive)
target_link_options(hone PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hone PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

hone_add_tests(compiler hone_internal)
