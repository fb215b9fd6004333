/* calls MODEL STEP...: takes an interpreter through the steps, and prints all that it can see.
 * A step is allocate, invoke, reset, resize:ROWS or SIGNATURE:ROWS.
 *
 * Like many bindings, it gets each tensor once and then reads the fields itself. */
#include "report.h"

enum { kMostPorts = 16 };

static TfLiteInterpreter* interpreter;
static TfLiteTensor* inputs[kMostPorts];
static const TfLiteTensor* outputs[kMostPorts];
static int input_count, output_count;

static void describe(const TfLiteTensor* tensor) {
  REQUIRE(TfLiteTensorType(tensor) == tensor->type && TfLiteTensorName(tensor) == tensor->name);
  REQUIRE(TfLiteTensorData(tensor) == tensor->data.data);
  REQUIRE(TfLiteTensorByteSize(tensor) == tensor->bytes);
  REQUIRE(TfLiteTensorNumDims(tensor) == tensor->dims->size);
  for (int i = 0; i < tensor->dims->size; ++i) {
    REQUIRE(TfLiteTensorDim(tensor, i) == tensor->dims->data[i]);
  }
  const TfLiteQuantizationParams pair = TfLiteTensorQuantizationParams(tensor);
  REQUIRE(pair.scale == tensor->params.scale && pair.zero_point == tensor->params.zero_point);

  printf("'%s' %s bytes %zu", tensor->name, TfLiteTypeGetName(tensor->type), tensor->bytes);
  show_list("dims", tensor->dims);
  show_list("signature", tensor->dims_signature);
  printf(" variable %d handle %d stale %d sparse %d pair %a %d quantization %d",
         tensor->is_variable, tensor->buffer_handle, tensor->data_is_stale,
         tensor->sparsity != NULL, pair.scale, pair.zero_point, tensor->quantization.type);
  if (tensor->quantization.type == kTfLiteAffineQuantization) {
    const TfLiteAffineQuantization* affine = tensor->quantization.params;
    for (int i = 0; i < affine->scale->size; ++i) printf(" %a", affine->scale->data[i]);
    show_list("zero points", affine->zero_point);
    printf(" axis %d", affine->quantized_dimension);
  }
  printf("\n");
}

static void describe_all(void) {
  for (int i = 0; i < input_count; ++i) describe(inputs[i]);
  for (int i = 0; i < output_count; ++i) describe(outputs[i]);
}

/* Small whole numbers, the first of them positive, so that no output is empty. */
static void fill(TfLiteTensor* tensor) {
  const int is_float = tensor->type == kTfLiteFloat32 || tensor->type == kTfLiteComplex64;
  REQUIRE(is_float || tensor->type == kTfLiteInt8 || tensor->type == kTfLiteUInt8);
  void* values = malloc(tensor->bytes);
  for (size_t i = 0; i < tensor->bytes / (is_float ? sizeof(float) : 1); ++i) {
    if (is_float) {
      ((float*)values)[i] = (float)(i == 0 ? 1 + rand() % 4 : rand() % 9 - 4);
    } else {
      ((uint8_t*)values)[i] = (uint8_t)rand();
    }
  }
  if (rand() % 2 == 0) {
    REQUIRE(TfLiteTensorCopyFromBuffer(tensor, values, tensor->bytes) == kTfLiteOk);
  } else {
    memcpy(tensor->data.raw, values, tensor->bytes);
  }
  free(values);
}

static void read_output(const TfLiteTensor* tensor) {
  void* copy = malloc(tensor->bytes);
  REQUIRE(TfLiteTensorCopyToBuffer(tensor, copy, tensor->bytes) == kTfLiteOk);
  REQUIRE(memcmp(copy, tensor->data.raw, tensor->bytes) == 0);
  free(copy);
  show_values(tensor);
}

/* The tensor's shape, with `rows` first if it has two axes or more. */
static TfLiteIntArray* with_rows(const TfLiteTensor* tensor, int rows) {
  TfLiteIntArray* shape = TfLiteIntArrayCopy(tensor->dims);
  if (shape->size > 1) shape->data[0] = rows;
  return shape;
}

static void resize(int rows) {
  for (int i = 0; i < input_count; ++i) {
    TfLiteIntArray* shape = with_rows(inputs[i], rows);
    SHOW(TfLiteInterpreterResizeInputTensor(interpreter, i, shape->data, shape->size));
    SHOW(inputs[i]->data.raw == NULL);
    TfLiteIntArrayFree(shape);
  }
  describe_all();
  SHOW(TfLiteInterpreterAllocateTensors(interpreter));
}

static void invoke(void) {
  void* addresses[kMostPorts];
  for (int i = 0; i < input_count; ++i) fill(inputs[i]), addresses[i] = inputs[i]->data.raw;
  SHOW(TfLiteInterpreterInvoke(interpreter));
  for (int i = 0; i < input_count; ++i) SHOW(inputs[i]->data.raw == addresses[i]);
  for (int i = 0; i < output_count; ++i) read_output(outputs[i]);
}

static void run_signature(const char* key, int rows) {
  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, key);
  REQUIRE(runner != NULL);
  const char* name = NULL;
  for (int i = 0; (name = TfLiteSignatureRunnerGetInputName(runner, i)) != NULL; ++i) {
    TfLiteIntArray* shape = with_rows(TfLiteSignatureRunnerGetInputTensor(runner, name), rows);
    /* It refuses sizes that the file fixes. */
    SHOW(TfLiteSignatureRunnerResizeInputTensor(runner, name, shape->data, shape->size));
    TfLiteIntArrayFree(shape);
  }
  SHOW(TfLiteSignatureRunnerAllocateTensors(runner));
  for (int i = 0; i < (int)TfLiteSignatureRunnerGetInputCount(runner); ++i) {
    name = TfLiteSignatureRunnerGetInputName(runner, i);
    printf("input %s: ", name);
    describe(TfLiteSignatureRunnerGetInputTensor(runner, name));
    fill(TfLiteSignatureRunnerGetInputTensor(runner, name));
  }
  SHOW(TfLiteSignatureRunnerInvoke(runner));
  for (int i = 0; (name = TfLiteSignatureRunnerGetOutputName(runner, i)) != NULL; ++i) {
    /* LiteRT also counts the outputs that the signature does not name. */
    REQUIRE(i < (int)TfLiteSignatureRunnerGetOutputCount(runner));
    printf("output %s: ", name);
    describe(TfLiteSignatureRunnerGetOutputTensor(runner, name));
    read_output(TfLiteSignatureRunnerGetOutputTensor(runner, name));
  }
  TfLiteSignatureRunnerDelete(runner);
}

static void find_tensors(void) {
  SHOW(input_count = TfLiteInterpreterGetInputTensorCount(interpreter));
  SHOW(output_count = TfLiteInterpreterGetOutputTensorCount(interpreter));
  REQUIRE(input_count <= kMostPorts && output_count <= kMostPorts);
  for (int i = 0; i < input_count; ++i) {
    const int index = TfLiteInterpreterInputTensorIndices(interpreter)[i];
    inputs[i] = TfLiteInterpreterGetInputTensor(interpreter, i);
    SHOW(TfLiteInterpreterGetInputTensorIndex(interpreter, i));
    SHOW(TfLiteInterpreterGetTensor(interpreter, index) == inputs[i]);
  }
  for (int i = 0; i < output_count; ++i) {
    const int index = TfLiteInterpreterOutputTensorIndices(interpreter)[i];
    outputs[i] = TfLiteInterpreterGetOutputTensor(interpreter, i);
    SHOW(TfLiteInterpreterGetOutputTensorIndex(interpreter, i));
    SHOW(TfLiteInterpreterGetTensor(interpreter, index) == outputs[i]);
  }
  for (int i = 0; i < TfLiteInterpreterGetSignatureCount(interpreter); ++i) {
    printf("signature %s\n", TfLiteInterpreterGetSignatureKey(interpreter, i));
  }
}

int main(int count, char** words) {
  REQUIRE(count > 1);
  TfLiteModel* model = TfLiteModelCreateFromFile(words[1]);
  interpreter = TfLiteInterpreterCreate(model, NULL);
  REQUIRE(interpreter != NULL);
  TfLiteModelDelete(model);
  find_tensors();
  describe_all();
  for (int i = 2; i < count; ++i) {
    char key[64];
    int rows = 0;
    printf("== %s\n", words[i]);
    if (strcmp(words[i], "allocate") == 0) {
      SHOW(TfLiteInterpreterAllocateTensors(interpreter));
    } else if (strcmp(words[i], "invoke") == 0) {
      invoke();
    } else if (strcmp(words[i], "reset") == 0) {
      SHOW(TfLiteInterpreterResetVariableTensors(interpreter));
    } else if (sscanf(words[i], "resize:%d", &rows) == 1) {
      resize(rows);
    } else {
      REQUIRE(sscanf(words[i], "%63[^:]:%d", key, &rows) == 2);
      run_signature(key, rows);
    }
    describe_all();
  }
  TfLiteInterpreterDelete(interpreter);
  show_libraries();
  return 0;
}
