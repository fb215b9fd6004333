/* Takes a picture model through the C API, and prints what every library must say alike. On
 * standard error it prints how often each phase allocated. */
#include <stdio.h>
#include <stdlib.h>
#include <strop/strop.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-*): glibc's own names. */
static _Atomic int allocations = 0;
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* aligned_alloc(size_t alignment, size_t size) {
  return ++allocations, __libc_memalign(alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier, readability-*) */

static void EndPhase(const char* name) {
  fprintf(stderr, "%s %d\n", name, allocations);
  allocations = 0;
}

static void Must(strop_status status) {
  if (status == STROP_OK) return;
  fprintf(stderr, "%s\n", strop_last_error());
  _Exit(1);
}

static void Describe(const strop_port* port) {
  const int64_t* numbers = NULL;
  const float* first = NULL;
  const float* second = NULL;
  size_t count = 0;
  int axis = 0;
  printf("%s (%s) %s", strop_port_name(port), strop_port_alias(port),
         strop_type_name(strop_port_type(port)));
  strop_port_shape(port, &numbers, &count);
  for (size_t i = 0; i < count; ++i)
    printf(" %d%s", (int)numbers[i], strop_port_size_name(port, i));
  count = strop_port_quantization(port, &first, &numbers, &axis);
  for (size_t i = 0; i < count; ++i) printf(" scale %g at %d, %d", first[i], (int)numbers[i], axis);
  count = strop_port_normalization(port, &first, &second);
  for (size_t i = 0; i < count; ++i) printf(" mean %g by %g", first[i], second[i]);
  for (size_t i = 0; i < strop_port_label_count(port); ++i)
    printf(" %s", strop_port_label(port, i));
  printf("\n");
}

static void PrintRefusals(strop_session* session) {
  const int64_t shape[] = {7};
  float number = 0;
  printf("refusals: %d", strop_session_run(session));
  printf(" %d", strop_session_output(session, 0, NULL, NULL));
  printf(" %d", strop_session_set_input_shape(session, 0, shape, 1));
  printf(" %d", strop_session_bind_input(session, 0, &number, sizeof number));
  printf(" %d", strop_session_input_buffer(session, 9, NULL, NULL));
  printf(" %d", strop_session_select_signature(session, 1));
  printf(" %d", strop_session_keep_state(session, 0, 0));
  printf(" %d\n", strop_session_run(NULL));
}

int main(int argc, char** argv) {
  enum { kSide = 96 };
  static unsigned char pixels[kSide * kSide * 3];
  strop_options* options = NULL;
  strop_model* model = NULL;
  strop_session* session = NULL;
  const void* output = NULL;
  size_t size = 0;
  if (argc != 2) return 2;
  for (size_t i = 0; i < sizeof pixels; ++i) pixels[i] = (unsigned char)(i * i / 97);
  Must(strop_options_create(&options));
  Must(strop_options_set_threads(options, 1));
  /* The first model also makes what the process keeps, such as the description of its CPU. */
  Must(strop_model_load_file(argv[1], options, &model));
  strop_model_free(model);
  EndPhase("process");

  Must(strop_model_load_file(argv[1], options, &model));
  EndPhase("load");
  Must(strop_session_create(model, NULL, &session));
  EndPhase("session");

  for (size_t i = 0; i < strop_model_metadata_count(model); ++i) {
    printf("%s: %s\n", strop_model_metadata_key(model, i), strop_model_metadata_value(model, i));
  }
  strop_model_free(model);
  printf("%s\n", strop_signature_name(strop_session_signature(session)));
  Describe(strop_signature_input(strop_session_signature(session), 0));
  Describe(strop_signature_output(strop_session_signature(session), 0));
  PrintRefusals(session);
  Must(strop_session_set_frame(session, 0, pixels, kSide, kSide, 0, STROP_PIXELS_RGB, NULL, NULL));
  EndPhase("frame");

  Must(strop_session_run(session));
  Must(strop_session_output(session, 0, &output, &size));
  EndPhase("run");
  for (size_t i = 0; i < size; ++i) printf(" %d", ((const unsigned char*)output)[i]);
  strop_session_free(session);
  strop_options_free(options);
  return 0;
}
