/* Runs a model on zeros through libstrop_run.so, and prints what the calls that it lacks say. */
#include <stdio.h>
#include <strop/strop.h>

static void Report(const char* call, strop_status status) {
  printf("%s: %s\n", call, status == STROP_ERROR_UNSUPPORTED ? strop_last_error() : "no refusal");
}

int main(int argc, char** argv) {
  strop_options* options = NULL;
  strop_model* model = NULL;
  strop_session* session = NULL;
  void* input = NULL;
  const void* output = NULL;
  size_t size = 0;
  if (argc != 3) return 2;
  if (strop_options_create(&options) || strop_model_load_file(argv[1], options, &model) ||
      strop_session_create(model, NULL, &session) ||
      strop_session_input_buffer(session, 0, &input, &size) || strop_session_run(session) ||
      strop_session_output(session, 0, &output, &size)) {
    fprintf(stderr, "%s\n", strop_last_error());
    return 1;
  }
  printf("output:");
  for (size_t i = 0; i < size; ++i) printf(" %d", ((const signed char*)output)[i]);
  printf("\n");
  Report("save", strop_model_save(model, argv[2]));
  Report("profile", strop_session_profile(session, 1, NULL));
  Report("inspect", strop_session_inspect(session, NULL));
  Report("tune", strop_session_tune(session, argv[2], 1, NULL, NULL, NULL));
  Report("convert", strop_session_convert(session, argv[2], NULL, NULL, NULL, NULL));
  Report("passes", strop_options_disable_pass(options, "fold_constants"));
  Report("tuning", strop_options_set_tuning_cache(options, argv[2]));
  strop_session_free(session);
  strop_model_free(model);
  strop_options_free(options);
  return 0;
}
