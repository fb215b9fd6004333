/* Prints a picture's most likely class, for a classifier with float32 or 8-bit scores. */
#include <stb_image.h>
#include <stdio.h>
#include <stdlib.h>

#include "strop/strop.h"

static void Check(strop_status status) {
  if (status == STROP_OK) return;
  fprintf(stderr, "%s\n", strop_last_error());
  exit(1);
}

static float Score(const strop_port* port, const void* scores, size_t index) {
  if (strop_port_type(port) == STROP_TYPE_FLOAT32) return ((const float*)scores)[index];
  const int stored = strop_port_type(port) == STROP_TYPE_INT8 ? (int)((const int8_t*)scores)[index]
                                                              : ((const uint8_t*)scores)[index];
  const float* scale = NULL;
  const int64_t* zero_point = NULL;
  if (strop_port_quantization(port, &scale, &zero_point, NULL) == 0) return (float)stored;
  return *scale * (float)(stored - *zero_point);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL PICTURE\n");
    return 2;
  }
  int width = 0;
  int height = 0;
  stbi_uc* rgb = stbi_load(argv[2], &width, &height, NULL, STBI_rgb);
  if (rgb == NULL) {
    fprintf(stderr, "%s: %s\n", argv[2], stbi_failure_reason());
    return 1;
  }

  strop_model* model = NULL;
  strop_session* session = NULL;
  const void* scores = NULL;
  size_t size = 0;
  Check(strop_model_load_file(argv[1], NULL, &model));
  Check(strop_session_create(model, NULL, &session));
  Check(strop_session_set_frame(session, 0, rgb, width, height, 0, STROP_PIXELS_RGB, NULL, NULL));
  Check(strop_session_run(session));
  Check(strop_session_output(session, 0, &scores, &size));

  const strop_port* port = strop_signature_output(strop_session_signature(session), 0);
  const size_t score_size = strop_type_size(strop_port_type(port));
  if (size == 0 || (strop_port_type(port) != STROP_TYPE_FLOAT32 && score_size != 1)) {
    fprintf(stderr, "%s: the first output holds no float32 or 8-bit scores\n", argv[1]);
    exit(1);
  }
  size_t best = 0;
  for (size_t i = 1; i < size / score_size; ++i) {
    if (Score(port, scores, i) > Score(port, scores, best)) best = i;
  }
  printf("class %zu scores %g\n", best, Score(port, scores, best));
  if (best < strop_port_label_count(port)) printf("%s\n", strop_port_label(port, best));

  strop_session_free(session);
  strop_model_free(model);
  stbi_image_free(rgb);
  return 0;
}
