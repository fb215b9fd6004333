# strop-run: the command line's `run` and `bench`, on the run-only library.
find_path(STROP_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

set(borrowed bench console open_model outputs run shape_flag files/npy inputs/array_feed
             inputs/inputs inputs/made_up_feed)
list(TRANSFORM borrowed REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/apps/common/\\1.cc")
strop_sources(sources .)
strop_add_small_program(strop-run ${sources} ${borrowed}
                        ${PROJECT_SOURCE_DIR}/runtime/json/json.cc
                        ${PROJECT_SOURCE_DIR}/schema/formats/common/file_kind.cc
                        ${PROJECT_SOURCE_DIR}/schema/formats/common/labels.cc)
if(for_size)
  # One unit for all, as they are few.
  set_target_properties(strop-run PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
else()
  set_source_files_properties(${PROJECT_SOURCE_DIR}/runtime/json/json.cc PROPERTIES
    COMPILE_OPTIONS -O0)
endif()
target_include_directories(strop-run SYSTEM PRIVATE ${STROP_JSON_INCLUDE_DIR})
install(TARGETS strop-run)
