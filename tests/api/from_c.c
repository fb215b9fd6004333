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
