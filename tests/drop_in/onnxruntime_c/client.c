/* A client in C: values, options, and what goes wrong. It runs in the folder of the models. */
#include <cpu_provider_factory.h>
#include <inttypes.h>

#include "report.h"

#define FLOAT ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define INT64 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

static const OrtApi* api;
static OrtEnv* env;
static OrtAllocator* allocator;
static OrtMemoryInfo* cpu;

static void Try(const char* label, OrtStatus* status) {
  if (status == NULL) {
    printf("%s: ok\n", label);
    return;
  }
  ReportFailure(label, api->GetErrorCode(status), api->GetErrorMessage(status));
  api->ReleaseStatus(status);
}

static void Must(const char* call, OrtStatus* status) {
  if (status == NULL) return;
  Try(call, status);
  exit(1);
}
#define MUST(call) Must(#call, api->call)

static OrtValue* Wrap(ONNXTensorElementDataType type, void* data, int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  OrtValue* value;
  /* No rows means a list. */
  MUST(CreateTensorWithDataAsOrtValue(cpu, data, 1024, shape + !rows, rows ? 2 : 1, type, &value));
  return value;
}

static OrtValue* Strings(const char* const* texts, int64_t count) {
  OrtValue* value;
  MUST(CreateTensorAsOrtValue(allocator, &count, 1, STRING, &value));
  MUST(FillStringTensor(value, texts, count));
  return value;
}

static void PrintInfo(const OrtTensorTypeAndShapeInfo* info) {
  ONNXTensorElementDataType type;
  size_t rank;
  int64_t shape[4];
  const char* names[4];
  MUST(GetTensorElementType(info, &type));
  MUST(GetDimensionsCount(info, &rank));
  MUST(GetDimensions(info, shape, rank));
  MUST(GetSymbolicDimensions(info, names, rank));
  printf("type %d [", type);
  for (size_t i = 0; i < rank; ++i) printf(" %" PRId64 "%s", shape[i], names[i]);
  printf(" ]");
}

/* Releases the value too. */
static void PrintValue(OrtValue* value) {
  ONNXType kind;
  size_t count;
  MUST(GetValueType(value, &kind));
  if (kind != ONNX_TYPE_TENSOR) {
    MUST(GetValueCount(value, &count));
    printf("kind %d of %zu\n", kind, count);
    for (size_t i = 0; i < count; ++i) {
      OrtValue* part;
      MUST(GetValue(value, (int)i, allocator, &part));
      PrintValue(part);
    }
    api->ReleaseValue(value);
    return;
  }
  OrtTensorTypeAndShapeInfo* info;
  ONNXTensorElementDataType type;
  void* data;
  MUST(GetTensorTypeAndShape(value, &info));
  MUST(GetTensorElementType(info, &type));
  MUST(GetTensorShapeElementCount(info, &count));
  MUST(GetTensorMutableData(value, &data));
  PrintInfo(info);
  for (size_t i = 0; i < count; ++i) {
    char text[32] = "";
    if (type == STRING) MUST(GetStringTensorElement(value, sizeof text, i, text));
    if (type == STRING) printf(" '%s'", text);
    if (type == FLOAT) printf(" %g", ((float*)data)[i]);
    if (type == INT64) printf(" %" PRId64, ((int64_t*)data)[i]);
  }
  printf("\n");
  api->ReleaseTensorTypeAndShapeInfo(info);
  api->ReleaseValue(value);
}

static void Tensors(void) {
  const int64_t shape[] = {3, 5};
  OrtValue* value;
  size_t bytes;
  for (int type = FLOAT; type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4; ++type) {
    if (type == STRING || type == 14 || type == 15) continue; /* The real one has no complex. */
    MUST(CreateTensorAsOrtValue(allocator, shape, 2, type, &value));
    MUST(GetTensorSizeInBytes(value, &bytes));
    printf("type %d takes %zu\n", type, bytes);
    api->ReleaseValue(value);
  }
  float numbers[256] = {1, 2, 3, 4, 5, 6};
  MUST(CreateTensorWithDataAsOrtValue(cpu, numbers, 4, NULL, 0, FLOAT, &value));
  PrintValue(value);
  MUST(CreateTensorWithDataAsOrtValue(cpu, NULL, 0, (int64_t[]){2, 0}, 2, FLOAT, &value));
  PrintValue(value);

  value = Wrap(FLOAT, numbers, 2, 3);
  void* element;
  int answers[3];
  MUST(TensorAt(value, (int64_t[]){1, 1}, 2, &element));
  MUST(IsTensor(value, &answers[0]));
  MUST(IsSparseTensor(value, &answers[1]));
  MUST(HasValue(value, &answers[2]));
  printf("at %td, is %d %d %d\n", (float*)element - numbers, answers[0], answers[1], answers[2]);
  Try("past the end", api->TensorAt(value, (int64_t[]){1, 3}, 2, &element));
  Try("too few indices", api->TensorAt(value, (int64_t[]){1}, 1, &element));
  Try("count of a tensor", api->GetValueCount(value, &bytes));
  Try("length of numbers", api->GetStringTensorDataLength(value, &bytes));
  PrintValue(value);

  Try("short", api->CreateTensorWithDataAsOrtValue(cpu, numbers, 59, shape, 2, FLOAT, &value));
  Try("negative", api->CreateTensorAsOrtValue(allocator, (int64_t[]){-1}, 1, FLOAT, &value));
  Try("negative with data",
      api->CreateTensorWithDataAsOrtValue(cpu, numbers, 4, (int64_t[]){-1}, 1, FLOAT, &value));
  Try("no type", api->CreateTensorAsOrtValue(allocator, shape, 2, 0, &value));
  const int64_t huge[] = {INT64_MAX / 4, 64};
  Try("huge", api->CreateTensorWithDataAsOrtValue(cpu, numbers, 64, huge, 2, FLOAT, &value));

  OrtTensorTypeAndShapeInfo* info;
  MUST(CreateTensorTypeAndShapeInfo(&info));
  printf("has a shape: %d\n", api->TensorTypeAndShape_HasShape(info));
  MUST(SetTensorElementType(info, INT64));
  MUST(SetDimensions(info, (int64_t[]){-1, 4}, 2));
  MUST(SetSymbolicDimensions(info, (const char*[]){"batch", ""}, 2));
  PrintInfo(info);
  Try("count of a dynamic shape", api->GetTensorShapeElementCount(info, &bytes));
  Try("size below -1", api->SetDimensions(info, (int64_t[]){-2}, 1));
  api->ReleaseTensorTypeAndShapeInfo(info);
}

static void StringTensors(void) {
  OrtValue* value = Strings((const char*[]){"one", "", "three"}, 3);
  char text[32] = "";
  char* buffer;
  size_t length, offsets[3];
  MUST(FillStringTensorElement(value, "first", 0));
  MUST(GetResizedStringTensorElementBuffer(value, 1, 2, &buffer));
  memcpy(buffer, "ab", 2);
  MUST(GetStringTensorDataLength(value, &length));
  MUST(GetStringTensorContent(value, text, length, offsets, 3));
  printf("%zu bytes, '%s', at %zu %zu %zu\n", length, text, offsets[0], offsets[1], offsets[2]);
  MUST(GetStringTensorElementLength(value, 2, &length));
  printf("the last has %zu\n", length);
  Try("small buffer", api->GetStringTensorContent(value, text, 5, offsets, 3));
  Try("few offsets", api->GetStringTensorContent(value, text, sizeof text, offsets, 2));
  Try("small element", api->GetStringTensorElement(value, 2, 0, text));
  Try("no element", api->GetStringTensorElementLength(value, 3, &length));
  Try("few strings", api->FillStringTensor(value, (const char*[]){"a"}, 1));
  Try("size in bytes", api->GetTensorSizeInBytes(value, &length));
  PrintValue(value);
}

static void Containers(void) {
  float numbers[256] = {1, 2, 3};
  int64_t integers[128] = {9, -4, 9};
  OrtValue* values = Wrap(FLOAT, numbers, 0, 3);
  OrtValue* keys = Wrap(INT64, integers, 0, 3);
  OrtValue* names = Strings((const char*[]){"b", "c", "a"}, 3);
  OrtValue *map, *made;
  MUST(CreateValue((const OrtValue*[]){names, keys}, 2, ONNX_TYPE_MAP, &made));
  PrintValue(made);
  MUST(CreateValue((const OrtValue*[]){values, values}, 2, ONNX_TYPE_SEQUENCE, &made));
  PrintValue(made);
  MUST(CreateValue((const OrtValue*[]){keys, values}, 2, ONNX_TYPE_MAP, &map));
  MUST(CreateValue((const OrtValue*[]){map, map}, 2, ONNX_TYPE_SEQUENCE, &made));
  PrintValue(made);
  void* data;
  Try("mixed", api->CreateValue((const OrtValue*[]){keys, values}, 2, ONNX_TYPE_SEQUENCE, &made));
  Try("float keys", api->CreateValue((const OrtValue*[]){values, keys}, 2, ONNX_TYPE_MAP, &made));
  Try("keys alone", api->CreateValue((const OrtValue*[]){keys}, 1, ONNX_TYPE_MAP, &made));
  Try("third of a map", api->GetValue(map, 2, allocator, &made));
  Try("data of a map", api->GetTensorMutableData(map, &data));
  api->ReleaseValue(map);
  api->ReleaseValue(names);
  api->ReleaseValue(keys);
  api->ReleaseValue(values);
}

static int live_blocks;
static void* CountedAlloc(OrtAllocator* self, size_t size) {
  ++live_blocks;
  return malloc(size);
}
static void CountedFree(OrtAllocator* self, void* data) {
  --live_blocks;
  free(data);
}
static const OrtMemoryInfo* CountedInfo(const OrtAllocator* self) { return cpu; }

static void PrintMemory(const OrtMemoryInfo* memory) {
  const char* name;
  int id, order;
  OrtMemType type;
  OrtAllocatorType allocator_type;
  OrtMemoryInfoDeviceType device;
  MUST(MemoryInfoGetName(memory, &name));
  MUST(MemoryInfoGetId(memory, &id));
  MUST(MemoryInfoGetMemType(memory, &type));
  MUST(MemoryInfoGetType(memory, &allocator_type));
  MUST(CompareMemoryInfo(memory, cpu, &order));
  api->MemoryInfoGetDeviceType(memory, &device);
  printf("%s %d: %d %d %d %d, order %d\n", name, id, type, allocator_type, device,
         api->MemoryInfoGetDeviceMemType(memory), order);
}

static void Memory(void) {
  const OrtMemoryInfo* borrowed;
  OrtMemoryInfo* memory;
  MUST(AllocatorGetInfo(allocator, &borrowed));
  PrintMemory(borrowed);
  MUST(CreateMemoryInfo("Cpu", OrtArenaAllocator, 0, OrtMemTypeDefault, &memory));
  PrintMemory(memory);
  api->ReleaseMemoryInfo(memory);
  MUST(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 1, OrtMemTypeDefault, &memory));
  PrintMemory(memory);

  OrtSession* session;
  OrtAllocator* own;
  void* block;
  MUST(CreateSession(env, "arithmetic.onnx", NULL, &session));
  Try("allocator for a GPU", api->CreateAllocator(session, memory, &own));
  api->ReleaseMemoryInfo(memory);
  MUST(CreateAllocator(session, cpu, &own));
  MUST(AllocatorAlloc(own, 100, &block));
  printf("misaligned by %d\n", (int)((uintptr_t)block % 64));
  own->Free(own, block);
  api->ReleaseAllocator(own);

  OrtAllocator counted = {1, CountedAlloc, CountedFree, CountedInfo};
  OrtValue *allocated, *adopted;
  char* name;
  const int64_t shape[] = {4};
  MUST(SessionGetInputName(session, 0, &counted, &name));
  MUST(CreateTensorAsOrtValue(&counted, shape, 1, FLOAT, &allocated));
  block = CountedAlloc(&counted, 16);
  MUST(CreateTensorWithDataAndDeleterAsOrtValue(&counted, block, 16, shape, 1, FLOAT, &adopted));
  MUST(GetTensorMemoryInfo(allocated, &borrowed));
  PrintMemory(borrowed);
  printf("%d blocks, one for '%s'\n", live_blocks, name);
  MUST(AllocatorFree(&counted, name));
  api->ReleaseValue(allocated);
  api->ReleaseValue(adopted);
  printf("%d blocks\n", live_blocks);
  api->ReleaseSession(session);
}

static void TryToOpen(const char* label, const char* path, const OrtSessionOptions* options) {
  OrtSession* session = NULL;
  Try(label, api->CreateSession(env, path, options, &session));
  api->ReleaseSession(session);
}

static void Options(void) {
  OrtSessionOptions *options, *clone;
  MUST(CreateSessionOptions(&options));
  MUST(DisableTelemetryEvents(env));
  MUST(SetIntraOpNumThreads(options, 2));
  MUST(SetInterOpNumThreads(options, 1));
  MUST(DisableCpuMemArena(options));
  MUST(DisableMemPattern(options));
  MUST(DisableProfiling(options));
  MUST(SetSessionLogSeverityLevel(options, 3));
  MUST(SetOptimizedModelFilePath(options, ""));
  MUST(AddSessionConfigEntry(options, "session.disable_quant_qdq", "1"));
  MUST(AddSessionConfigEntry(options, "session.load_model_format", "ONNX"));
  Must("the CPU", OrtSessionOptionsAppendExecutionProvider_CPU(options, 1));
  Try("level", api->SetSessionGraphOptimizationLevel(options, 7));
  Try("mode", api->SetSessionExecutionMode(options, 2));
  Try("no key", api->AddSessionConfigEntry(options, "", "1"));
  Try("provider", api->SessionOptionsAppendExecutionProvider(options, "QNN", NULL, NULL, 0));
  OrtCUDAProviderOptionsV2* cuda;
  Try("CUDA", api->CreateCUDAProviderOptions(&cuda));

  MUST(CloneSessionOptions(options, &clone));
  TryToOpen("clone", "arithmetic.onnx", clone);
  MUST(SessionOptionsSetLoadCancellationFlag(options, true));
  TryToOpen("cancelled", "arithmetic.onnx", options);
  api->ReleaseSessionOptions(options);

  const char* key = "session.load_model_format";
  char text[8];
  size_t size = 4;
  int has[2];
  MUST(HasSessionConfigEntry(clone, key, &has[0]));
  MUST(HasSessionConfigEntry(clone, "other", &has[1]));
  Try("small buffer", api->GetSessionConfigEntry(clone, key, text, &size));
  MUST(GetSessionConfigEntry(clone, key, text, &size));
  printf("has %d %d: '%s' in %zu\n", has[0], has[1], text, size);
  Try("no entry", api->GetSessionConfigEntry(clone, "other", text, &size));

  OrtKeyValuePairs* pairs;
  const char *const *keys, *const *values;
  MUST(GetSessionOptionsConfigEntries(clone, &pairs));
  api->RemoveKeyValuePair(pairs, key);
  api->AddKeyValuePair(pairs, "session.disable_quant_qdq", "0");
  api->GetKeyValuePairs(pairs, &keys, &values, &size);
  printf("%zu: %s=%s, absent %d\n", size, keys[0], values[0], !api->GetKeyValue(pairs, key));
  api->ReleaseKeyValuePairs(pairs);
  api->ReleaseSessionOptions(clone);

  OrtRunOptions* run;
  const char* tag;
  int levels[2];
  MUST(CreateRunOptions(&run));
  MUST(RunOptionsSetRunTag(run, "tag"));
  MUST(RunOptionsSetRunLogVerbosityLevel(run, 3));
  MUST(AddRunConfigEntry(run, "key", "value"));
  MUST(RunOptionsGetRunTag(run, &tag));
  MUST(RunOptionsGetRunLogVerbosityLevel(run, &levels[0]));
  MUST(RunOptionsGetRunLogSeverityLevel(run, &levels[1]));
  printf("%s %d %d %s\n", tag, levels[0], levels[1], api->GetRunConfigEntry(run, "key"));
  api->ReleaseRunOptions(run);
}

static void LoadErrors(void) {
  TryToOpen("absent", "absent.onnx", NULL);
  TryToOpen("text", "text.onnx", NULL);
  TryToOpen("truncated", "truncated.onnx", NULL);
  TryToOpen("overfed", "overfed.onnx", NULL);
  OrtSession* session;
  Try("bytes", api->CreateSessionFromArray(env, "This is no model.", 17, NULL, &session));
  OrtSessionOptions* options;
  MUST(CreateSessionOptions(&options));
  MUST(AddFreeDimensionOverride(options, "DATA_CHANNEL", 3));
  TryToOpen("override of a fixed size", "arithmetic.onnx", options);
  api->ReleaseSessionOptions(options);
}

/* Feeds `x` and `y`, unless it is null, and releases `x` and `output`. */
static void TryToRun(const char* label, OrtSession* session, const char* x_name, OrtValue* x,
                     const OrtValue* y, const char* output_name, OrtValue* output) {
  const char* names[] = {x_name, "y"};
  const OrtValue* inputs[] = {x, y};
  OrtStatus* status =
      api->Run(session, NULL, names, inputs, y ? 2 : 1, &output_name, output_name != NULL, &output);
  Try(label, status);
  if (status == NULL) {
    PrintValue(output);
  } else {
    api->ReleaseValue(output);
  }
  api->ReleaseValue(x);
}

static void RunErrors(void) {
  OrtSession* session;
  MUST(CreateSession(env, "arithmetic.onnx", NULL, &session));
  _Alignas(8) float data[256] = {1, 2, 3, 4, 5, 6}, result[256];
  OrtValue* y = Wrap(FLOAT, data, 1, 3);
  TryToRun("before", session, "x", Wrap(FLOAT, data, 2, 3), y, "sum", NULL);
  TryToRun("input name", session, "z", Wrap(FLOAT, data, 2, 3), y, "sum", NULL);
  TryToRun("output name", session, "x", Wrap(FLOAT, data, 2, 3), y, "total", NULL);
  TryToRun("no output", session, "x", Wrap(FLOAT, data, 2, 3), y, NULL, NULL);
  TryToRun("null input", session, "x", NULL, y, "sum", NULL);
  TryToRun("missing input", session, "x", Wrap(FLOAT, data, 2, 3), NULL, "sum", NULL);
  TryToRun("type", session, "x", Wrap(INT64, data, 2, 3), y, "sum", NULL);
  TryToRun("strings", session, "x", Strings((const char*[]){"a"}, 1), y, "sum", NULL);
  TryToRun("rank", session, "x", Wrap(FLOAT, data, 0, 3), y, "sum", NULL);
  TryToRun("size", session, "y", Wrap(FLOAT, data, 2, 3), NULL, "sum", NULL);
  TryToRun("broadcast", session, "x", Wrap(FLOAT, data, 3, 2), y, "sum", NULL);
  TryToRun("output type", session, "x", Wrap(FLOAT, data, 2, 3), y, "sum",
           Wrap(INT64, result, 2, 3));
  TryToRun("output rank", session, "x", Wrap(FLOAT, data, 2, 3), y, "sum",
           Wrap(FLOAT, result, 0, 6));
  TryToRun("output shape", session, "x", Wrap(FLOAT, data, 2, 3), y, "sum",
           Wrap(FLOAT, result, 3, 2));
  TryToRun("small output", session, "x", Wrap(FLOAT, data, 2, 3), y, "sum",
           Wrap(FLOAT, result, 1, 3));
  TryToRun("after", session, "x", Wrap(FLOAT, data, 1, 3), y, "product", NULL);
  char* name;
  OrtTypeInfo* info;
  Try("name index", api->SessionGetInputName(session, 2, allocator, &name));
  Try("type index", api->SessionGetOutputTypeInfo(session, 3, &info));
  api->ReleaseValue(y);
  api->ReleaseSession(session);
}

static void Log(void* context, OrtLoggingLevel level, const char* category, const char* id,
                const char* location, const char* message) {
  printf("%s %s %d: %s\n", (const char*)context, id, level, message);
}

/* From here on the real library does otherwise. */
static void Refusals(void) {
  OrtSessionOptions* options;
  MUST(CreateSessionOptions(&options));
  Try("profiling", api->EnableProfiling(options, "profile"));
  Try("saving", api->SetOptimizedModelFilePath(options, "optimized.onnx"));
  Try("entry", api->AddSessionConfigEntry(options, "ep.context_enable", "1"));
  Try("null", api->SetIntraOpNumThreads(NULL, 1));
  TryToOpen("operator", "custom.onnx", options);
  api->ReleaseSessionOptions(options);

  OrtSession* session;
  float data[256] = {0};
  MUST(CreateSession(env, "defaulted.onnx", NULL, &session));
  TryToRun("initializer", session, "bias", Wrap(FLOAT, data, 0, 2), NULL, "y", NULL);
  api->ReleaseSession(session);
}

static void Warnings(void) {
  api->ReleaseEnv(env);
  MUST(CreateEnvWithCustomLogger(Log, "context", ORT_LOGGING_LEVEL_WARNING, "id", &env));
  TryToOpen("loud", "warning.tflite", NULL);
  MUST(UpdateEnvWithCustomLogLevel(env, ORT_LOGGING_LEVEL_ERROR));
  TryToOpen("quiet", "warning.tflite", NULL);
}

int main(int count, char** words) {
  static const Scenario scenarios[] = {
      {"tensors", Tensors},      {"strings", StringTensors}, {"containers", Containers},
      {"memory", Memory},        {"options", Options},       {"load_errors", LoadErrors},
      {"run_errors", RunErrors}, {"refusals", Refusals},     {"warnings", Warnings},
  };
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  MUST(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "client", &env));
  MUST(GetAllocatorWithDefaultOptions(&allocator));
  MUST(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
  const int status = RunScenario(scenarios, sizeof scenarios / sizeof *scenarios, words[count - 1]);
  api->ReleaseMemoryInfo(cpu);
  api->ReleaseEnv(env);
  return status;
}
