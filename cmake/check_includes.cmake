# A script that fails if one of FILES includes a header that is neither standard nor matched by a
# pattern in ALLOWED. layers.cmake describes the patterns. It touches STAMP if all is well.
cmake_minimum_required(VERSION 3.25)

list(TRANSFORM ALLOWED REPLACE "([.+])" "\\\\\\1" OUTPUT_VARIABLE allowed)
list(TRANSFORM allowed REPLACE "\\*\\*$" ".+")
list(TRANSFORM allowed REPLACE "\\*$" "[^/]+")
list(JOIN allowed "|" allowed)
set(standard "[a-z_]+|(assert|errno|float|limits|math|std(bool|def|int|io|lib)|string)\\.h")
set(directive "^[ \t]*#[ \t]*(include|import)")

set(complaints "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  # These would change where CMake splits the list of lines.
  string(REGEX REPLACE "[][;\\\\]" " " text "${text}")
  string(REPLACE "\n" ";" lines "${text}")
  list(FILTER lines INCLUDE REGEX "${directive}")
  foreach(line IN LISTS lines)
    if(line MATCHES "${directive}[ \t]*<(${standard})>")
      continue()
    endif()
    # Only a path in full says which layer a header is in, so macros and ".." never pass.
    if(line MATCHES "${directive}[ \t]*[\"<]([^\">]+)[\">]")
      set(header ${CMAKE_MATCH_2})
      if(header MATCHES "^(${allowed})$" AND NOT header MATCHES "\\.\\./")
        continue()
      endif()
    endif()
    string(APPEND complaints " ${file}: ${line}\n")
  endforeach()
endforeach()

if(complaints)
  list(JOIN ALLOWED " " ALLOWED)
  message(FATAL_ERROR "${complaints}Its CMakeLists.txt allows only standard headers and ${ALLOWED}")
endif()
file(TOUCH ${STAMP})
