/* Proves that strop.h is C99, by being a whole user of it. */
#include "strop/strop.h"

/* Runs a model from one float to one float. */
strop_status RunFromC(const char* path, float x, float* y) {
  strop_model* model = NULL;
  strop_session* session = NULL;
  strop_status status = strop_model_load_file(path, NULL, &model);
  if (status == STROP_OK) status = strop_session_create(model, NULL, &session);
  if (status == STROP_OK) status = strop_session_bind_input(session, 0, &x, sizeof x);
  if (status == STROP_OK) status = strop_session_bind_output(session, 0, y, sizeof *y);
  if (status == STROP_OK) status = strop_session_run(session);
  strop_model_free(model);
  strop_session_free(session);
  return status;
}

static strop_status FillSample(void* context, size_t sample, strop_session* session) {
  static const int64_t kShape[] = {1, 16, 8, 8};
  void* data = NULL;
  size_t size = 0;
  strop_status status = strop_session_set_input_shape(session, 0, kShape, 4);
  (void)context;
  if (status == STROP_OK) status = strop_session_input_buffer(session, 0, &data, &size);
  for (size_t i = 0; i < size / sizeof(float); ++i)
    ((float*)data)[i] = (float)((sample + i) % 7) / 4;
  return status;
}

static bool CountStep(void* steps, const char* stage, size_t done, size_t total,
                      const char* detail) {
  ++*(size_t*)steps;
  return stage != NULL && detail != NULL && done <= total;
}

/* Counts the calls of the progress callback in `steps`. */
strop_status QuantizeFromC(const char* source, const char* destination, size_t* steps) {
  strop_model* model = NULL;
  strop_session* session = NULL;
  strop_convert_options* options = NULL;
  strop_status status = strop_model_load_file(source, NULL, &model);
  if (status == STROP_OK) status = strop_session_create(model, NULL, &session);
  if (status == STROP_OK) status = strop_convert_options_create(&options);
  if (status == STROP_OK)
    status = strop_convert_options_set_quantize(options, "int8", 3, FillSample, NULL);
  if (status == STROP_OK)
    status = strop_session_convert(session, destination, options, CountStep, steps, NULL);
  strop_convert_options_free(options);
  strop_session_free(session);
  strop_model_free(model);
  return status;
}
