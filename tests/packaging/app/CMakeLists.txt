# An app of someone else's, which gets Strop either from STROP_SOURCE or from an installation.
cmake_minimum_required(VERSION 3.25)
project(app C)
enable_testing()

if(STROP_SOURCE)
  enable_language(CXX)
  include(FetchContent)
  FetchContent_Declare(strop SOURCE_DIR ${STROP_SOURCE})
  FetchContent_MakeAvailable(strop)
else()
  find_package(strop 0.1 REQUIRED COMPONENTS ${STROP_COMPONENTS})
endif()

foreach(library ${LIBRARIES})
  add_executable(app_${library} main.c)
  target_link_libraries(app_${library} PRIVATE strop::${library})
endforeach()
