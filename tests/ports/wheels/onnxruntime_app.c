/* An app of ONNX Runtime's C API: MODEL INPUT OUTPUT, with files of raw float32 numbers. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostAxes = 8 };
static const OrtApi* ort;

static void Check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static size_t CountOf(const OrtValue* value) {
  OrtTensorTypeAndShapeInfo* type = NULL;
  size_t count = 0;
  Check(ort->GetTensorTypeAndShape(value, &type));
  Check(ort->GetTensorShapeElementCount(type, &count));
  return count;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* environment = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  OrtAllocator* allocator = NULL;
  Check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "app", &environment));
  Check(ort->CreateSessionOptions(&options));
  Check(ort->CreateSession(environment, argv[1], options, &session));
  Check(ort->GetAllocatorWithDefaultOptions(&allocator));

  char* x_name = NULL;
  char* y_name = NULL;
  OrtTypeInfo* type = NULL;
  const OrtTensorTypeAndShapeInfo* tensor = NULL;
  int64_t shape[kMostAxes];
  size_t rank = 0;
  Check(ort->SessionGetInputName(session, 0, allocator, &x_name));
  Check(ort->SessionGetOutputName(session, 0, allocator, &y_name));
  Check(ort->SessionGetInputTypeInfo(session, 0, &type));
  Check(ort->CastTypeInfoToTensorInfo(type, &tensor));
  Check(ort->GetDimensionsCount(tensor, &rank));
  Check(ort->GetDimensions(tensor, shape, kMostAxes));

  OrtValue* x = NULL;
  OrtValue* y = NULL;
  void* data = NULL;
  Check(
      ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  Check(ort->GetTensorMutableData(x, &data));
  if (fread(data, CountOf(x) * sizeof(float), 1, fopen(argv[2], "rb")) != 1) return 1;
  Check(ort->Run(session, NULL, (const char* const*)&x_name, (const OrtValue* const*)&x, 1,
                 (const char* const*)&y_name, 1, &y));
  Check(ort->GetTensorMutableData(y, &data));
  return fwrite(data, CountOf(y) * sizeof(float), 1, fopen(argv[3], "wb")) != 1;
}
