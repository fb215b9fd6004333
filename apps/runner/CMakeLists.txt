# strop-run: the command line's `run` and `bench`, on the run-only library.
add_executable(strop-run)
strop_add_sources(strop-run SOURCES * USES app_common platform tools
  MAY_INCLUDE absl/** getopt.h apps/cli/files/picture.h apps/cli/files/sound.h)
strop_make_small_program(strop-run)
install(TARGETS strop-run)
