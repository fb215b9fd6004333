# Profiling and comparing. Running a model needs none of it.
find_package(nlohmann_json REQUIRED)

strop_sources(sources . ../json)
strop_add_layer(diagnosis SOURCES ${sources} MAY_INCLUDE schema kernels optimizer runtime)
target_link_libraries(strop_diagnosis
  PUBLIC strop_advisor strop_loader strop_model_tuning strop_runtime nlohmann_json::nlohmann_json)
# It holds a header-only library, which takes long to optimize and does little work.
set_source_files_properties(../json/json.cc PROPERTIES COMPILE_OPTIONS -O0)
