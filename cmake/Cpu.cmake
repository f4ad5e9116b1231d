# Adds the CPU back end's kernels to the library. Each file is compiled once for every instruction set: as it is
# for the baseline, and for the others through a file of one line that includes it.
set(flags_baseline "")
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC 12 may pass a short vector through an MMX register with no EMMS, which spoils later x87 arithmetic.
  set(flags_baseline -mno-mmx)
  set(flags_avx2 -mavx2 -mfma -mtune=skylake ${flags_baseline})
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=512)
  list(APPEND instruction_sets avx2 avx512)
endif()

# The flags let a conditional become a blend and a multiplication join an addition. Infinities and NaN keep their meaning.
set(simd_flags -O3 -fopenmp-simd -ffp-contract=fast -fno-math-errno -fno-trapping-math)

foreach(set IN LISTS instruction_sets)
  foreach(source IN LISTS simd_sources)
    set(copy ${source})
    if(NOT set STREQUAL baseline)
      file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
      cmake_path(GET source STEM stem)
      set(copy ${PROJECT_BINARY_DIR}/generated/simd/${stem}_${set}.c)
      file(CONFIGURE OUTPUT ${copy} CONTENT "#include \"${name}\"\n")
    endif()
    set_source_files_properties(${copy} PROPERTIES COMPILE_OPTIONS "${simd_flags};${flags_${set}}"
                                                   COMPILE_DEFINITIONS WEFT_INSTRUCTION_SET="${set}")
    target_sources(weft PRIVATE ${copy})
  endforeach()
endforeach()

# The library takes only oneDNN's headers, and loads it at run time.
find_package(dnnl 3 CONFIG QUIET PATHS ${PROJECT_SOURCE_DIR}/.deps/onednn)
if(dnnl_FOUND)
  get_target_property(onednn_library DNNL::dnnl LOCATION)
  get_target_property(onednn_includes DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  cmake_path(GET onednn_library PARENT_PATH onednn_folder)
  weft_define_folders(ops/conv/onednn_cpu.c WEFT_ONEDNN_FOLDERS ${onednn_folder})
  target_include_directories(weft SYSTEM PRIVATE ${onednn_includes})
  target_sources(weft PRIVATE ops/conv/onednn_cpu.c)
else()
  message(STATUS "oneDNN 3 was not found, so the CPU runs weft's own kernels alone")
  target_sources(weft PRIVATE ops/conv/onednn_absent_cpu.c)
endif()
