/* Prints a model's scores for a white pixel. */
#include <stdio.h>
#include <strop/strop.h>

int main(int argc, char** argv) {
  const unsigned char white = 255;
  strop_model* model = NULL;
  strop_session* session = NULL;
  const void* scores = NULL;
  size_t size = 0;
  if (strop_model_load_file(argv[argc - 1], NULL, &model) ||
      strop_session_create(model, NULL, &session) ||
      strop_session_set_frame(session, 0, &white, 1, 1, 0, STROP_PIXELS_GRAY, NULL, NULL) ||
      strop_session_run(session) || strop_session_output(session, 0, &scores, &size)) {
    fprintf(stderr, "%s\n", strop_last_error());
    return 1;
  }
  for (size_t i = 0; i < size / sizeof(float); ++i) printf("%g\n", ((const float*)scores)[i]);
  strop_session_free(session);
  strop_model_free(model);
  return 0;
}
