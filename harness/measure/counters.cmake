# Gives `target`, which holds this folder's sources, what the counters and peak rates need.
function(hone_add_counters target)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  pkg_check_modules(PAPI REQUIRED IMPORTED_TARGET papi)
  target_link_libraries(${target} PUBLIC PkgConfig::PAPI Threads::Threads m)
  set_source_files_properties(${here}/peak_cpu.c PROPERTIES
                              COMPILE_OPTIONS "-O2;-fno-sanitize=all;-ffp-contract=fast")

  if(CUDAToolkit_FOUND)
    target_link_libraries(${target} PUBLIC CUDA::cudart)
    # Some toolkits keep CUPTI apart from their other headers and libraries.
    set(extras ${CUDAToolkit_BIN_DIR}/../extras/CUPTI)
    find_path(CUPTI_INCLUDE_DIR cupti_range_profiler.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${extras}/include)
    find_library(CUPTI_LIBRARY cupti HINTS ${CUDAToolkit_LIBRARY_DIR} ${extras}/lib64)
  endif()

  get_target_property(sources ${target} SOURCES)
  # CUPTI opens its own libraries with RTLD_DEEPBIND, on which AddressSanitizer aborts.
  if(CUDAToolkit_FOUND AND CUPTI_INCLUDE_DIR AND CUPTI_LIBRARY AND NOT HONE_SANITIZE)
    list(FILTER sources EXCLUDE REGEX "/cupti_absent\\.c$")
    cmake_path(GET CUPTI_LIBRARY PARENT_PATH folder)
    target_compile_definitions(${target} PUBLIC HONE_WITH_CUPTI PRIVATE HONE_CUPTI_FOLDER="${folder}"
                               HONE_CUPTI_NAME="libcupti.so.${CUDAToolkit_VERSION_MAJOR}")
    target_include_directories(${target} SYSTEM PUBLIC ${CUPTI_INCLUDE_DIR} ${here}/cupti_shim)
    target_link_libraries(${target} PUBLIC ${CMAKE_DL_LIBS})
  else()
    list(FILTER sources EXCLUDE REGEX "/cupti(_library|_metrics)?\\.c$")
  endif()
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")

  # The tests define events of their own, where PAPI has the library for that.
  find_library(PAPI_SDE_LIBRARY sde HINTS ${PAPI_LIBDIR})
  if(PAPI_SDE_LIBRARY AND TARGET counters_test)
    target_link_libraries(counters_test PRIVATE ${PAPI_SDE_LIBRARY})
    target_compile_definitions(counters_test PRIVATE HONE_WITH_SDE)
  endif()
endfunction()
