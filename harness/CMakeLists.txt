# libhone_tune, its worker, and the programs. They see the compiler only through hone.h.
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
pkg_check_modules(HDF5 REQUIRED IMPORTED_TARGET hdf5)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(hone_common STATIC common/common.c common/inputs.c common/tensors.c measure/accuracy.c)
target_include_directories(hone_common PUBLIC include .)
target_link_libraries(hone_common PUBLIC hone PkgConfig::GLIB PkgConfig::JANSSON m)

# Tests reach the internals through the static library; users get only hone_tune.h's functions.
file(GLOB sources CONFIGURE_DEPENDS store/*.c search/*.c report/*.c)
add_library(hone_tune_internal STATIC ${sources} common/locate.c measure/process.c measure/trial.c
                                      measure/worker_lab.c)
target_link_libraries(hone_tune_internal PUBLIC hone_common PkgConfig::HDF5 PkgConfig::SQLITE ${CMAKE_DL_LIBS})

add_library(hone_tune SHARED ${PROJECT_BINARY_DIR}/compiler/library.c)
target_include_directories(hone_tune INTERFACE include)
target_link_libraries(hone_tune PUBLIC hone
                                PRIVATE -Wl,--whole-archive hone_tune_internal hone_common -Wl,--no-whole-archive)
target_link_options(hone_tune PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/compiler/exports.map)
set_target_properties(hone_tune PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# This file marks a build tree, and leads from it to the checkout's suites and results.
file(RELATIVE_PATH checkout ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR})
file(CONFIGURE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hone/checkout CONTENT "@checkout@\n" @ONLY)

# Only the worker runs kernels for a search, so only it loads PAPI and CUPTI.
file(GLOB sources CONFIGURE_DEPENDS worker/*.c measure/counters*.c measure/cupti*.c measure/papi*.c measure/peak*.c)
list(FILTER sources EXCLUDE REGEX "/worker/main\\.c$")
add_library(hone_measure STATIC ${sources})
target_link_libraries(hone_measure PUBLIC hone_common)
add_executable(hone-worker worker/main.c)
target_link_libraries(hone-worker PRIVATE hone_measure)
set_target_properties(hone-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hone)

add_library(hone_cli STATIC cli/arguments.c cli/setup.c)
target_link_libraries(hone_cli PUBLIC hone_tune hone_common)
add_executable(hone_program cli/hone.c cli/pass.c cli/run.c cli/show.c)
set_target_properties(hone_program PROPERTIES OUTPUT_NAME hone)
target_link_libraries(hone_program PRIVATE hone_cli)
add_executable(bench cli/bench.c cli/cases.c cli/inspect.c cli/measure.c)
target_link_libraries(bench PRIVATE hone_cli)
add_dependencies(bench hone-worker)

hone_add_tests(harness hone_tune_internal hone_measure)
if(TARGET fault_test)
  add_executable(faulty_worker EXCLUDE_FROM_ALL tests/faulty_worker.c worker/main.c)
  target_link_libraries(faulty_worker PRIVATE hone_measure)
  target_link_options(faulty_worker PRIVATE LINKER:--wrap=hone_program_piece,--wrap=hone_runner_create,--wrap=hone_run)
  set_target_properties(faulty_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(fault_test faulty_worker)
  add_dependencies(hone_test hone_program)
  add_dependencies(bench_test hone_program bench)
endif()

include(measure/counters.cmake)
hone_add_counters(hone_measure)

# An installed tree has the build tree's shape, so one search path serves both. With two, CMake would pad
# the build's with an empty entry, which means the current folder.
set_target_properties(hone_program bench PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
set_target_properties(hone_tune PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(hone-worker PROPERTIES INSTALL_RPATH "$ORIGIN/..")
set_target_properties(hone hone_tune hone_program bench hone-worker
                      PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS hone hone_tune hone_program bench RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(TARGETS hone-worker DESTINATION lib/hone)
install(FILES ${PROJECT_SOURCE_DIR}/compiler/include/hone.h include/hone_tune.h DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/suites DESTINATION share/hone)
