# Makes the target strop_abseil for the run-only library: from STROP_ABSEIL_SOURCE, to be linked in,
# or else from the system's shared libraries.
set(STROP_ABSEIL_SOURCE "" CACHE PATH "Abseil's source, for a library that needs no other")

if(STROP_ABSEIL_SOURCE)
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

add_library(strop_abseil INTERFACE)
target_link_libraries(strop_abseil INTERFACE
  absl::hash absl::statusor absl::str_format absl::strings)
