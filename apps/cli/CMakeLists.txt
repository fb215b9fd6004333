set(sound sound/absent/*)
set(sound_folders absent)
set(sound_libraries "")
if(STROP_SOUND)
  set(sound sound/present/* sound/${wav_decoder}/*)
  set(sound_folders present ${wav_decoder})
  set(sound_libraries external::${wav_decoder} external::libsamplerate)
endif()
strop_leave_out_other_folders(sound ${sound_folders})

set(exec absent)
if(drop_in IN_LIST platform_apps)
  set(exec present)
endif()
strop_leave_out_other_folders(exec ${exec})

add_executable(strop_cli)
strop_add_sources(strop_cli SOURCES * exec/${exec}/* files/* inputs/* ${sound}
  USES ${app_layers} app_common drop_in_common npy
  MAY_INCLUDE ${app_headers} absl/** CLI/* miniaudio.h samplerate.h sndfile.h stb_image.h)
strop_compile_options(strop_cli)
set_target_properties(strop_cli PROPERTIES OUTPUT_NAME strop)
target_link_libraries(strop_cli PRIVATE external::cli11 external::stb ${sound_libraries})
# It holds a header-only library, which takes long to optimize and does little work.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
# A wheel has these objects in its shared library.
target_compile_options(strop_cli PRIVATE -fPIC)
