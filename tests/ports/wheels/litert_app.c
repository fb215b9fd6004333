/* An app of LiteRT's C API: MODEL INPUT OUTPUT, with files of raw bytes. */
#include <stdio.h>

#include "tensorflow/lite/c/c_api.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  TfLiteInterpreter* interpreter =
      TfLiteInterpreterCreate(TfLiteModelCreateFromFile(argv[1]), NULL);
  if (interpreter == NULL || TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return 1;
  const TfLiteTensor* x = TfLiteInterpreterGetInputTensor(interpreter, 0);
  if (fread(TfLiteTensorData(x), TfLiteTensorByteSize(x), 1, fopen(argv[2], "rb")) != 1) return 1;
  if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return 1;
  const TfLiteTensor* y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  return fwrite(TfLiteTensorData(y), TfLiteTensorByteSize(y), 1, fopen(argv[3], "wb")) != 1;
}
