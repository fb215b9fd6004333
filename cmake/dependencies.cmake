# Other projects' libraries. Each is the system's if that is recent enough, and otherwise is fetched
# and linked in. FETCHCONTENT_SOURCE_DIR_STROP_<NAME> gives a local copy to use in place of both.
#
# Abseil, GoogleTest and oneDNN keep their targets' names. The others are external::NAME.
include(${CMAKE_CURRENT_LIST_DIR}/dependencies/lookup.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/dependencies/pins.cmake)

function(strop_need_abseil)
  # A program can have only one, so a parent project's comes first.
  if(TARGET absl::status)
    return()
  endif()
  if(STROP_ABSEIL_SOURCE)
    set(FETCHCONTENT_SOURCE_DIR_STROP_ABSEIL ${STROP_ABSEIL_SOURCE})
  endif()
  strop_look_for(abseil absl/base/config.h
    AT_LEAST 20220623 IN absl/base/config.h AS ABSL_LTS_RELEASE_VERSION)
  if(found OR absl_DIR AND NOT FETCHCONTENT_SOURCE_DIR_STROP_ABSEIL)
    find_package(absl CONFIG QUIET)
    if(absl_FOUND)
      return()
    endif()
  endif()

  strop_fetch(abseil)
  strop_compile_privately()
  set(ABSL_ENABLE_INSTALL OFF)
  set(ABSL_PROPAGATE_CXX_STD ON)
  set(CMAKE_CXX_STANDARD 17)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  if(STROP_RUN_ONLY)
    string(JOIN " " CMAKE_CXX_FLAGS_MINSIZEREL -DNDEBUG ${small_code} ${both_forms})
  endif()
  add_subdirectory(${source} abseil EXCLUDE_FROM_ALL SYSTEM)
  # Their files reuse each other's private names.
  set_target_properties(absl_strings absl_time absl_time_zone PROPERTIES UNITY_BUILD OFF)
endfunction()

function(strop_need_eigen)
  # Eigen 5 goes on counting in these macros, as 3.5.
  strop_need_headers(eigen . Eigen/Core SUBFOLDER eigen3 AT_LEAST 3.4
    IN Eigen/Version Eigen/src/Core/util/Macros.h AS "EIGEN_(WORLD|MAJOR|MINOR)_VERSION")
endfunction()

# Also sets `flatc`, the schema compiler, and `flatc_target` if that has to be built.
function(strop_need_flatbuffers)
  # Generated code refuses the headers of any other version.
  set(flatc_version "")
  find_program(STROP_FLATC flatc NO_CMAKE_FIND_ROOT_PATH)
  set(flatc ${STROP_FLATC})
  if(flatc)
    execute_process(COMMAND ${flatc} --version OUTPUT_VARIABLE flatc_version)
    string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" flatc_version "${flatc_version}")
  endif()

  # Only the importers and the writer call into the library.
  set(wanted_library "")
  if(NOT STROP_RUN_ONLY)
    set(wanted_library LIBRARY flatbuffers)
  endif()
  strop_look_for(flatbuffers flatbuffers/flatbuffers.h ${wanted_library}
    AT_LEAST 2.0.8 IN flatbuffers/base.h AS "FLATBUFFERS_VERSION_(MAJOR|MINOR|REVISION)")
  if(found AND version VERSION_EQUAL flatc_version)
    strop_add_external(flatbuffers ${headers} ${library})
    return(PROPAGATE flatc)
  endif()

  strop_fetch(flatbuffers)
  strop_add_external(flatbuffers ${source}/include)
  # That leaves nothing to link. It concerns only numbers that are stored as text.
  target_compile_definitions(external::flatbuffers INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)
  if(flatc_version VERSION_EQUAL pinned_flatbuffers)
    return(PROPAGATE flatc)
  endif()

  # A project of its own, as it runs on this machine.
  include(ExternalProject)
  set(folder ${PROJECT_BINARY_DIR}/flatc)
  set(flatc ${folder}/flatc${CMAKE_HOST_EXECUTABLE_SUFFIX})
  set(flatc_target strop_flatc)
  set(compiler CXX=${CMAKE_CXX_COMPILER})
  if(CMAKE_CROSSCOMPILING)
    set(compiler CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE)
    list(TRANSFORM compiler PREPEND --unset=)
  endif()
  ExternalProject_Add(strop_flatc SOURCE_DIR ${source} BINARY_DIR ${folder}
    CONFIGURE_COMMAND ${CMAKE_COMMAND} -E env ${compiler}
      ${CMAKE_COMMAND} -S ${source} -B ${folder} -G ${CMAKE_GENERATOR}
      -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
      # Unoptimized, it is built far sooner.
      -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-w -DCMAKE_POLICY_VERSION_MINIMUM=3.5
      -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_LIBCXX_WITH_CLANG=OFF --no-warn-unused-cli
    BUILD_COMMAND ${CMAKE_COMMAND} --build ${folder} --target flatc
    BUILD_BYPRODUCTS ${flatc}
    INSTALL_COMMAND ""
    EXCLUDE_FROM_ALL ON)
  return(PROPAGATE flatc flatc_target)
endfunction()

function(strop_need_zlib)
  strop_look_for(zlib zlib.h LIBRARY z AT_LEAST 1.2.11 IN zlib.h AS "ZLIB_VER_(MAJOR|MINOR|REVISION)")
  if(found)
    strop_add_external(zlib ${headers} ${library})
    return()
  endif()
  strop_fetch(zlib)
  set(files adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil)
  list(TRANSFORM files REPLACE "(.+)" "${source}/\\1.c")
  strop_compile_external(zlib ${source} ${files})
endfunction()

function(strop_need_libzip)
  strop_look_for(libzip zip.h LIBRARY zip
    AT_LEAST 1.7 IN zipconf.h AS "LIBZIP_VERSION_(MAJOR|MINOR|MICRO)")
  if(found)
    strop_add_external(libzip ${headers} ${library})
    return()
  endif()
  strop_fetch(libzip)
  strop_compile_privately()
  foreach(option BUILD_DOC BUILD_EXAMPLES BUILD_OSSFUZZ BUILD_REGRESS BUILD_TOOLS ENABLE_BZIP2
      ENABLE_COMMONCRYPTO ENABLE_FDOPEN ENABLE_GNUTLS ENABLE_LZMA ENABLE_MBEDTLS ENABLE_OPENSSL
      ENABLE_WINDOWS_CRYPTO ENABLE_ZSTD LIBZIP_DO_INSTALL SHARED_LIB_VERSIONNING)
    set(${option} OFF)
  endforeach()
  list(PREPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/dependencies)
  # With these, its search for zlib finds ours.
  get_target_property(ZLIB_INCLUDE_DIR external::zlib INTERFACE_INCLUDE_DIRECTORIES)
  set(ZLIB_LIBRARY z)
  if(NOT TARGET ZLIB::ZLIB)
    add_library(ZLIB::ZLIB ALIAS external::zlib)
  endif()
  add_subdirectory(${source} libzip EXCLUDE_FROM_ALL SYSTEM)
  strop_add_external(libzip "" libzip::zip)
endfunction()

function(strop_need_stb)
  strop_look_for(stb stb_image.h SUBFOLDER stb LIBRARY stb)
  if(found)
    strop_add_external(stb ${headers} ${library})
    return()
  endif()
  strop_fetch(stb)
  set(files "")
  foreach(part stb_image stb_image_write)
    string(TOUPPER ${part}_IMPLEMENTATION switch)
    list(APPEND files ${STROP_GENERATED_DIR}/${part}.c)
    file(CONFIGURE OUTPUT ${STROP_GENERATED_DIR}/${part}.c
      CONTENT "#define ${switch}\n#include <${part}.h>\n")
  endforeach()
  strop_compile_external(stb ${source} ${files})
endfunction()

# Also sets `wav_decoder`. libsndfile is under the LGPL, so miniaudio is linked in where it is absent.
function(strop_need_sound)
  set(wav_decoder sndfile)
  strop_may_look_for(miniaudio)
  set(found OFF)
  if(may_look)
    strop_look_for(sndfile sndfile.h LIBRARY sndfile)
  endif()
  if(found)
    strop_add_external(sndfile ${headers} ${library})
  else()
    set(wav_decoder miniaudio)
    strop_fetch(miniaudio)
    strop_add_external(miniaudio ${source})
  endif()

  strop_look_for(libsamplerate samplerate.h LIBRARY samplerate)
  if(found)
    strop_add_external(libsamplerate ${headers} ${library})
  else()
    strop_fetch(libsamplerate)
    file(GLOB files ${source}/src/*.c)
    strop_compile_external(libsamplerate ${source}/include ${files})
    target_compile_definitions(strop_external_libsamplerate PRIVATE
      CPU_CLIPS_NEGATIVE=0 CPU_CLIPS_POSITIVE=0 ENABLE_SINC_BEST_CONVERTER HAVE_STDBOOL_H
      PACKAGE="libsamplerate" VERSION="${pinned_libsamplerate}")
  endif()
  return(PROPAGATE wav_decoder)
endfunction()

function(strop_need_googletest)
  strop_may_look_for(googletest)
  if(may_look)
    find_package(GTest 1.12 CONFIG QUIET)
  endif()
  if(NOT TARGET GTest::gtest)
    strop_fetch(googletest)
    strop_compile_privately()
    set(INSTALL_GTEST OFF)
    add_subdirectory(${source} googletest EXCLUDE_FROM_ALL SYSTEM)
  endif()
endfunction()

set(STROP_ABSEIL_SOURCE "" CACHE PATH "Abseil's source, to be linked in")

find_package(Threads REQUIRED)
strop_need_abseil()
strop_need_eigen()
strop_need_flatbuffers()
strop_need_headers(highway . hwy/highway.h
  AT_LEAST 1.0.3 IN hwy/base.h hwy/highway.h AS "HWY_(MAJOR|MINOR|PATCH)")
strop_need_headers(xxhash . xxhash.h
  AT_LEAST 0.8 IN xxhash.h AS "XXH_VERSION_(MAJOR|MINOR|RELEASE)")
if(STROP_BUILD_APPS OR NOT STROP_RUN_ONLY)
  strop_need_headers(json include nlohmann/json.hpp AT_LEAST 3.11
    IN nlohmann/detail/abi_macros.hpp nlohmann/json.hpp
    AS "NLOHMANN_JSON_VERSION_(MAJOR|MINOR|PATCH)")
endif()
if(STROP_BUILD_TESTS)
  strop_need_googletest()
endif()
if(STROP_RUN_ONLY)
  return()
endif()

strop_need_headers(protozero include protozero/pbf_reader.hpp
  AT_LEAST 1.7 IN protozero/version.hpp AS "PROTOZERO_VERSION_(MAJOR|MINOR|PATCH)")
strop_need_zlib()
strop_need_libzip()

if(STROP_BUILD_APPS AND cli IN_LIST platform_apps)
  strop_need_headers(cli11 include CLI/CLI.hpp
    AT_LEAST 2.1 IN CLI/Version.hpp CLI/CLI.hpp AS "CLI11_VERSION_(MAJOR|MINOR|PATCH)")
  strop_need_stb()
  if(STROP_SOUND)
    strop_need_sound()
  endif()
endif()

# oneDNN is never fetched: it takes several times as long to compile as Strop, which works without.
set(has_onednn OFF)
if(STROP_ONEDNN OR NOT DEFINED STROP_ONEDNN)
  find_package(dnnl CONFIG QUIET)
  if(dnnl_FOUND AND dnnl_VERSION VERSION_GREATER_EQUAL 2.6)
    find_package(OpenMP QUIET COMPONENTS CXX)
    set(has_onednn ${OpenMP_CXX_FOUND})
  endif()
endif()
option(STROP_ONEDNN "Use oneDNN, and with it OpenMP; by default, if the system has both" ${has_onednn})
if(STROP_ONEDNN AND NOT has_onednn)
  message(FATAL_ERROR "STROP_ONEDNN needs oneDNN 2.6 or later, and OpenMP")
endif()
