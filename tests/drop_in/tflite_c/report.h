/* What both clients print with. Two libraries behave alike if the outputs are the same. */
#ifndef TESTS_DROP_IN_TFLITE_C_REPORT_H
#define TESTS_DROP_IN_TFLITE_C_REPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/c/common.h"

#define SHOW(expression) printf("%s -> %lld\n", #expression, (long long)(expression))

#define REQUIRE(condition)                                             \
  do {                                                                 \
    if (!(condition)) {                                                \
      fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
      exit(1);                                                         \
    }                                                                  \
  } while (0)

static inline void show_list(const char* name, const TfLiteIntArray* list) {
  printf(" %s", name);
  if (list == NULL) printf(" null");
  for (int i = 0; list != NULL && i < list->size; ++i) printf(" %d", list->data[i]);
}

static inline void show_values(const TfLiteTensor* tensor) {
  printf("values of '%s':", tensor->name);
  const TfLitePtrUnion data = tensor->data;
  for (size_t i = 0, size = 1; i * size < tensor->bytes; ++i) {
    switch (tensor->type) {
      case kTfLiteFloat32:
      case kTfLiteComplex64:
        size = sizeof(float), printf(" %.6f", data.f[i]);
        break;
      case kTfLiteInt64:
        size = sizeof(int64_t), printf(" %lld", (long long)data.i64[i]);
        break;
      case kTfLiteInt32:
        size = sizeof(int32_t), printf(" %d", data.i32[i]);
        break;
      case kTfLiteInt16:
        size = sizeof(int16_t), printf(" %d", data.i16[i]);
        break;
      case kTfLiteInt8:
        printf(" %d", data.int8[i]);
        break;
      default:
        printf(" %d", data.uint8[i]);
    }
  }
  printf("\n");
}

/* The last lines of the output, which tell whose library has run. */
static inline void show_libraries(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  REQUIRE(maps != NULL);
  for (char line[4096]; fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, "libtensorflowlite") != NULL) printf("mapped %s", strchr(line, '/'));
  }
  fclose(maps);
}

#endif
