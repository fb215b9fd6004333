/* Supplies the operator SoftClip, y = limit * tanh(x / limit), and runs a model that uses it on the
 * numbers given. The model has one float32 input of rank 1. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "strop/strop.h"

static double Limit(const strop_node* node) {
  double limit = 1;
  strop_node_option_float(node, "limit", 0, &limit);
  return limit;
}

static strop_status SoftClipShape(void* context, strop_node* node) {
  (void)context;
  const strop_tensor x = strop_node_input(node, 0);
  if (x.type != STROP_TYPE_FLOAT32) return strop_node_fail(node, "its input must be float32");
  if (!(Limit(node) > 0)) return strop_node_fail(node, "its limit must be positive");
  return strop_node_set_output(node, 0, x.type, x.shape, x.rank);
}

static strop_status SoftClipCompute(void* context, strop_node* node) {
  (void)context;
  const double limit = Limit(node);
  const strop_tensor input = strop_node_input(node, 0);
  const float* x = input.data;
  float* y = strop_node_output_buffer(node, 0);
  for (size_t i = 0; i < input.count; ++i) y[i] = (float)(limit * tanh(x[i] / limit));
  return STROP_OK;
}

static void Check(strop_status status) {
  if (status == STROP_OK) return;
  fprintf(stderr, "%s\n", strop_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: custom_operator MODEL NUMBER...\n");
    return 2;
  }
  strop_options* options = NULL;
  strop_model* model = NULL;
  strop_session* session = NULL;
  Check(strop_options_create(&options));
  /* Its names in TFLite and in ONNX. */
  const char* names[] = {"SoftClip", "com.example.SoftClip"};
  for (int i = 0; i < 2; ++i) {
    Check(
        strop_options_add_operator(options, names[i], SoftClipShape, SoftClipCompute, NULL, NULL));
  }
  Check(strop_model_load_file(argv[1], options, &model));
  Check(strop_session_create(model, NULL, &session));

  const int64_t count = argc - 2;
  float numbers[count];
  for (int i = 0; i < count; ++i) numbers[i] = strtof(argv[i + 2], NULL);
  Check(strop_session_set_input_shape(session, 0, &count, 1));
  Check(strop_session_bind_input(session, 0, numbers, sizeof numbers));
  Check(strop_session_run(session));

  const void* results = NULL;
  size_t size = 0;
  Check(strop_session_output(session, 0, &results, &size));
  for (size_t i = 0; i < size / sizeof(float); ++i) printf("%g\n", ((const float*)results)[i]);

  strop_session_free(session);
  strop_model_free(model);
  strop_options_free(options);
  return 0;
}
