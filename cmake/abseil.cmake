# Makes abseil's targets from the system's shared libraries. The run-only build can instead compile
# STROP_ABSEIL_SOURCE, and link it in.
set(STROP_ABSEIL_SOURCE "" CACHE PATH "Abseil's source, for a library that needs no other")

if(STROP_RUN_ONLY AND STROP_ABSEIL_SOURCE)
  block()
    set(ABSL_PROPAGATE_CXX_STD ON)
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_VISIBILITY_PRESET hidden)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
    string(JOIN " " CMAKE_CXX_FLAGS_MINSIZEREL -DNDEBUG -w ${small_code} ${both_forms})
    add_subdirectory(${STROP_ABSEIL_SOURCE} abseil EXCLUDE_FROM_ALL SYSTEM)
  endblock()
  # Their files reuse each other's private names.
  set_target_properties(absl_strings absl_time absl_time_zone PROPERTIES UNITY_BUILD OFF)
else()
  find_package(absl REQUIRED)
endif()
