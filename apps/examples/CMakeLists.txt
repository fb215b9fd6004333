# Each example uses Strop as any app would: through strop::strop, in C99 or C++17.
foreach(example classify custom_operator detect_faces face_landmarks)
  add_executable(${example})
  strop_add_sources(${example} SOURCES ${example}/*
    MAY_INCLUDE ${public_headers} stb_image.h stb_image_write.h)
  set_target_properties(${example} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_compile_options(${example} PRIVATE -Wall -Wextra $<$<BOOL:${STROP_WERROR}>:-Werror>)
  target_link_libraries(${example} PRIVATE strop::strop external::stb m)
endforeach()
