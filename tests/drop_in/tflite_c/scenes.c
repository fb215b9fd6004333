/* scenes SCENE MODEL: plays one use of the C API, or misuse, and prints what comes of it.
 *
 * Unless a scene says otherwise, the model subtracts two inputs of any number of rows of 3. */
#include <pthread.h>
#include <stdatomic.h>

#include "report.h"

/* The headers' package lacks the delegate's, and their release lacks custom allocations. */
typedef struct {
  int32_t num_threads;
  char rest[124];
} XnnpackOptions;
XnnpackOptions TfLiteXNNPackDelegateOptionsDefault(void);
TfLiteDelegate* TfLiteXNNPackDelegateCreate(const XnnpackOptions* options);
const XnnpackOptions* TfLiteXNNPackDelegateGetOptions(TfLiteDelegate* delegate);
void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate);
TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter,
                                                           int index,
                                                           const TfLiteCustomAllocation* allocation,
                                                           int64_t flags);
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter);

static const float kLeft[6] = {5, 7, 9, 11, 13, 15};
static const float kRight[6] = {1, 2, 3, 4, 5, 6};
static const size_t kRowBytes = 3 * sizeof(float);

static const char* path;
static int reports;

/* Messages differ among libraries, so they go to standard error. */
static void report(void* context, const char* format, va_list arguments) {
  ++*(int*)context;
  fprintf(stderr, "reported: ");
  vfprintf(stderr, format, arguments);
  fprintf(stderr, "\n");
}

static int was_reported(void) {
  const int any = reports > 0;
  reports = 0;
  return any;
}

/* Takes over the options, which may be NULL. */
static TfLiteInterpreter* open_with(TfLiteInterpreterOptions* options) {
  if (options == NULL) options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetErrorReporter(options, report, &reports);
  TfLiteInterpreterOptions* copy = TfLiteInterpreterOptionsCopy(options);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModel* model = TfLiteModelCreateFromFile(path);
  REQUIRE(model != NULL);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, copy);
  TfLiteInterpreterOptionsDelete(copy);
  TfLiteModelDelete(model);
  return interpreter;
}

static TfLiteTensor* input(TfLiteInterpreter* interpreter, int index) {
  return TfLiteInterpreterGetInputTensor(interpreter, index);
}

static TfLiteStatus resize(TfLiteInterpreter* interpreter, int index, int rows) {
  const int shape[] = {rows, 3};
  return TfLiteInterpreterResizeInputTensor(interpreter, index, shape, 2);
}

static void subtract(TfLiteInterpreter* interpreter, int rows) {
  SHOW(resize(interpreter, 0, rows) + resize(interpreter, 1, rows));
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 0), kLeft, rows * kRowBytes));
  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 1), kRight, rows * kRowBytes));
  SHOW(TfLiteInterpreterInvoke(interpreter));
  show_values(TfLiteInterpreterGetOutputTensor(interpreter, 0));
}

static void bad_models(void) {
  static const char kGarbage[64] __attribute__((aligned(16))) = "not a model";
  SHOW(TfLiteModelCreateFromFile("/no/such/file") == NULL);
  SHOW(TfLiteModelCreateFromFileWithErrorReporter("/no/such/file", report, &reports) == NULL);
  SHOW(was_reported());
  SHOW(TfLiteModelCreateFromFile("/") == NULL);
  SHOW(TfLiteModelCreate(kGarbage, sizeof kGarbage) == NULL);
  SHOW(TfLiteModelCreateWithErrorReporter(kGarbage, sizeof kGarbage, report, &reports) == NULL);
  SHOW(was_reported());
  SHOW(TfLiteModelCreate(kGarbage, 0) == NULL);
  SHOW(TfLiteInterpreterCreate(NULL, NULL) == NULL);
  TfLiteModelDelete(NULL);
  TfLiteInterpreterDelete(NULL);
  TfLiteInterpreterOptionsDelete(NULL);
}

static void mistakes(void) {
  TfLiteInterpreter* interpreter = open_with(NULL);
  SHOW(input(interpreter, 0)->data.raw == NULL);
  SHOW(TfLiteInterpreterInvoke(interpreter));
  SHOW(was_reported());
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  float row[6];
  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 0), kLeft, sizeof kLeft));
  SHOW(TfLiteTensorCopyToBuffer(input(interpreter, 0), row, sizeof row));
  SHOW(TfLiteInterpreterGetTensor(interpreter, 999) == NULL);
  SHOW(TfLiteInterpreterCancel(interpreter));
  SHOW(TfLiteInterpreterGetSignatureKey(interpreter, 2) == NULL);
  SHOW(TfLiteInterpreterGetSignatureRunner(interpreter, "multiply") == NULL);
  was_reported();

  SHOW(resize(interpreter, 0, 2) + resize(interpreter, 1, 3));
  SHOW(TfLiteInterpreterInvoke(interpreter));
  SHOW(was_reported());
  SHOW(TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk);
  SHOW(was_reported());

  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, "negate");
  const int shape[] = {1, 3};
  SHOW(TfLiteSignatureRunnerGetInputTensor(runner, "z") == NULL);
  SHOW(was_reported());
  SHOW(TfLiteSignatureRunnerGetOutputTensor(runner, "x") == NULL);
  SHOW(TfLiteSignatureRunnerResizeInputTensor(runner, "z", shape, 2));
  SHOW(TfLiteSignatureRunnerResizeInputTensor(runner, "x", shape, 1));
  SHOW(TfLiteSignatureRunnerGetInputName(runner, -1) == NULL);
  SHOW(TfLiteSignatureRunnerInvoke(runner));
  TfLiteInterpreterDelete(interpreter);
  TfLiteSignatureRunnerDelete(runner);
}

/* Two interpreters of one model, which is read from an odd address. */
static void from_memory(void) {
  static char bytes[1 << 14] __attribute__((aligned(16)));
  FILE* file = fopen(path, "rb");
  const size_t size = fread(bytes + 8, 1, sizeof bytes - 8, file);
  fclose(file);
  TfLiteModel* model = TfLiteModelCreate(bytes + 8, size);
  TfLiteInterpreter* first = TfLiteInterpreterCreate(model, NULL);
  TfLiteInterpreter* second = TfLiteInterpreterCreate(model, NULL);
  TfLiteModelDelete(model);
  subtract(first, 1);
  subtract(second, 2);
  TfLiteInterpreterDelete(second);
  show_values(TfLiteInterpreterGetOutputTensor(first, 0));
  TfLiteInterpreterDelete(first);
}

/* Addresses that were taken once serve every run, until a resize. */
static void kept_addresses(void) {
  TfLiteInterpreter* interpreter = open_with(NULL);
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  float* left = input(interpreter, 0)->data.f;
  float* right = input(interpreter, 1)->data.f;
  const float* difference = TfLiteInterpreterGetOutputTensor(interpreter, 0)->data.f;
  SHOW((uintptr_t)left % 64 + (uintptr_t)difference % 64);
  for (int run = 0; run < 3; ++run) {
    for (int i = 0; i < 3; ++i) left[i] = kLeft[run + i], right[i] = kRight[i];
    SHOW(resize(interpreter, 0, 1));
    SHOW(TfLiteInterpreterAllocateTensors(interpreter));
    SHOW(TfLiteInterpreterInvoke(interpreter));
    SHOW(difference[2]);
  }
  TfLiteInterpreterDelete(interpreter);
}

static void own_memory(void) {
  static float left[16] __attribute__((aligned(64))) = {50, 70, 90};
  static float result[16] __attribute__((aligned(64)));
  TfLiteInterpreter* interpreter = open_with(NULL);
  const int in = TfLiteInterpreterGetInputTensorIndex(interpreter, 0);
  const int out = TfLiteInterpreterGetOutputTensorIndex(interpreter, 0);
  const TfLiteCustomAllocation source = {left, kRowBytes}, odd = {left + 1, kRowBytes};
  const TfLiteCustomAllocation target = {result, sizeof result};
  SHOW(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, in, &odd, 0));
  SHOW(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, in, &source, 0));
  SHOW(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, out, &target, 0));
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  SHOW(input(interpreter, 0)->allocation_type);
  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 1), kRight, kRowBytes));
  SHOW(TfLiteInterpreterInvoke(interpreter));
  SHOW(result[2]);

  /* Some bindings swap the pointer instead. */
  static float right[16] __attribute__((aligned(64))) = {10, 20, 30};
  input(interpreter, 1)->data.f = right;
  SHOW(TfLiteInterpreterInvoke(interpreter));
  SHOW(result[2]);

  SHOW(resize(interpreter, 0, 2) + resize(interpreter, 1, 2));
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  SHOW(was_reported());
  TfLiteInterpreterDelete(interpreter);
}

static void xnnpack(void) {
  XnnpackOptions settings = TfLiteXNNPackDelegateOptionsDefault();
  settings.num_threads = 1;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&settings);
  SHOW(TfLiteXNNPackDelegateGetOptions(delegate)->num_threads);
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreterOptionsSetUseNNAPI(options, false);
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter* interpreter = open_with(options);
  subtract(interpreter, 2);
  TfLiteInterpreterDelete(interpreter);
  TfLiteXNNPackDelegateDelete(delegate);

  delegate = TfLiteXNNPackDelegateCreate(NULL);
  interpreter = open_with(NULL);
  SHOW(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
  subtract(interpreter, 1);
  TfLiteInterpreterDelete(interpreter);
  TfLiteXNNPackDelegateDelete(delegate);
}

static atomic_bool has_ended;

/* Again and again, since only a run in progress is cancelled. */
static void* keep_cancelling(void* interpreter) {
  while (!has_ended) REQUIRE(TfLiteInterpreterCancel(interpreter) == kTfLiteOk);
  return NULL;
}

/* The model loops as often as its first input says. */
static void cancelling(void) {
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  SHOW(TfLiteInterpreterOptionsEnableCancellation(options, true));
  TfLiteInterpreter* interpreter = open_with(options);
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 1), kLeft, kRowBytes));
  *input(interpreter, 0)->data.i32 = INT32_MAX;
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, keep_cancelling, interpreter) == 0);
  SHOW(TfLiteInterpreterInvoke(interpreter));
  has_ended = true;
  pthread_join(thread, NULL);

  SHOW(TfLiteTensorCopyFromBuffer(input(interpreter, 1), kLeft, kRowBytes));
  *input(interpreter, 0)->data.i32 = 3;
  SHOW(TfLiteInterpreterInvoke(interpreter));
  show_values(TfLiteInterpreterGetOutputTensor(interpreter, 0));
  TfLiteInterpreterDelete(interpreter);
}

/* For any model. */
static void variable_count(void) {
  TfLiteInterpreter* interpreter = open_with(NULL);
  SHOW(TfLiteInterpreterGetVariableTensorCount(interpreter));
  TfLiteInterpreterDelete(interpreter);
}

static void lists_and_names(void) {
  SHOW(TfLiteSchemaVersion());
  for (int type = -1; type <= kTfLiteInt4; ++type) puts(TfLiteTypeGetName((TfLiteType)type));
  TfLiteIntArray* list = TfLiteIntArrayCreate(2);
  list->data[0] = 4, list->data[1] = 5;
  TfLiteIntArray* copy = TfLiteIntArrayCopy(list);
  SHOW(TfLiteIntArrayGetSizeInBytes(3));
  SHOW(TfLiteIntArrayEqual(list, copy));
  SHOW(TfLiteIntArrayEqualsArray(list, 1, copy->data));
  copy->data[1] = 6;
  SHOW(TfLiteIntArrayEqual(list, copy));
  SHOW(TfLiteIntArrayEqual(list, NULL));
  SHOW(TfLiteIntArrayEqual(NULL, NULL));
  SHOW(TfLiteIntArrayEqualsArray(NULL, 0, NULL));
  SHOW(TfLiteIntArrayCopy(NULL) == NULL);
  TfLiteIntArrayFree(list);
  TfLiteIntArrayFree(copy);
  TfLiteFloatArray* floats = TfLiteFloatArrayCreate(3);
  floats->data[0] = floats->data[1] = 0, floats->data[2] = 8;
  TfLiteFloatArray* same = TfLiteFloatArrayCopy(floats);
  SHOW(TfLiteFloatArrayGetSizeInBytes(same->size) + same->data[2]);
  TfLiteFloatArrayFree(floats);
  TfLiteFloatArrayFree(same);
}

/* ---- Scenes on which the libraries differ: LiteRT obeys these, or crashes -------------------- */

/* For any model. */
static void own_operator(void) {
  static const TfLiteRegistration kNothing;
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddCustomOp(options, "Sharpen", &kNothing, 1, 1);
  TfLiteInterpreter* interpreter = open_with(options);
  SHOW(interpreter != NULL);
  TfLiteInterpreterDelete(interpreter);
}

static void own_delegate(void) {
  static TfLiteDelegate delegate;
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddDelegate(options, &delegate);
  TfLiteInterpreter* interpreter = open_with(options);
  REQUIRE(TfLiteInterpreterModifyGraphWithDelegate(interpreter, &delegate) == kTfLiteDelegateError);
  subtract(interpreter, 1);
  TfLiteInterpreterDelete(interpreter);
}

/* As a client from before the options outgrew the registers, with any number where a later one
 * passes their address. */
static void old_xnnpack(void) {
  typedef struct {
    int32_t num_threads;
    uint32_t flags;
    void* weights_cache;
  } OldOptions;
  OldOptions (*volatile get_defaults)(uintptr_t) =
      (OldOptions(*)(uintptr_t))(void (*)(void))TfLiteXNNPackDelegateOptionsDefault;
  OldOptions* options = malloc(sizeof(OldOptions));
  *options = get_defaults(1);
  options->num_threads = 1;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate((const XnnpackOptions*)options);
  REQUIRE(delegate != NULL);
  TfLiteXNNPackDelegateDelete(delegate);
  free(options);
}

static void wild_arguments(void) {
  TfLiteInterpreter* interpreter = open_with(NULL);
  const int vast[] = {INT32_MAX, INT32_MAX, INT32_MAX};
  REQUIRE(TfLiteTensorCopyFromBuffer(input(interpreter, 0), kLeft, kRowBytes) == kTfLiteError);
  REQUIRE(input(interpreter, 2) == NULL && was_reported());
  REQUIRE(TfLiteInterpreterGetOutputTensor(interpreter, -1) == NULL && was_reported());
  REQUIRE(resize(interpreter, 2, 1) == kTfLiteError && was_reported());
  REQUIRE(resize(interpreter, 0, -1) == kTfLiteError && was_reported());
  REQUIRE(TfLiteInterpreterResizeInputTensor(interpreter, 0, NULL, 2) == kTfLiteError);
  REQUIRE(TfLiteInterpreterResizeInputTensor(interpreter, 0, vast, -1) == kTfLiteError);
  REQUIRE(TfLiteInterpreterResizeInputTensor(interpreter, 0, vast, 3) == kTfLiteError);
  REQUIRE(TfLiteInterpreterResizeInputTensor(interpreter, 0, vast + 1, 1) == kTfLiteOk);
  REQUIRE(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteError);
  REQUIRE(TfLiteTensorDim(input(interpreter, 0), 1) == -1);
  REQUIRE(TfLiteInterpreterInvoke(NULL) == kTfLiteError);
  REQUIRE(TfLiteSignatureRunnerInvoke(NULL) == kTfLiteError);
  REQUIRE(TfLiteModelCreateFromFile(NULL) == NULL && TfLiteModelCreate(NULL, 9) == NULL);
  subtract(interpreter, 1);
  TfLiteInterpreterDelete(interpreter);
}

int main(int count, char** words) {
#define SCENE(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*play)(void);
  } kScenes[] = {SCENE(bad_models),     SCENE(mistakes),       SCENE(from_memory),
                 SCENE(kept_addresses), SCENE(own_memory),     SCENE(xnnpack),
                 SCENE(cancelling),     SCENE(variable_count), SCENE(lists_and_names),
                 SCENE(own_operator),   SCENE(own_delegate),   SCENE(old_xnnpack),
                 SCENE(wild_arguments)};
  REQUIRE(count == 3);
  path = words[2];
  for (size_t i = 0; i < sizeof kScenes / sizeof *kScenes; ++i) {
    if (strcmp(kScenes[i].name, words[1]) != 0) continue;
    kScenes[i].play();
    show_libraries();
    return 0;
  }
  return 2;
}
