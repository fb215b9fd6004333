// The rest of LiteRT's C API, which Strop cannot honour. Each function exists, so that bindings
// link and load, and says so by name on standard error when it is called.
#include <cstdint>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/interpreter/types.h"

namespace strop::litert {
namespace {

constexpr const char* kOperators = "Strop cannot run operators that are written for LiteRT";
constexpr const char* kDelegates = "Strop runs on the CPU, without delegates";
constexpr const char* kTelemetry = "Strop has no telemetry";
constexpr const char* kVariables = "Strop lets only inputs and outputs be reached";

template <typename Result>
Result Refused(const char* function, const char* reason, Result result) {
  Reporter().Error(function, reason);
  return result;
}

}  // namespace

// In the C calling conventions a function may leave out the parameters that it does not read.
#define STROP_FAILS(name, reason) \
  STROP_TFLITE_API TfLiteStatus name() { return Refused(#name, reason, kTfLiteError); }
// A null pointer, a count of 0 or an enum's "unknown". It also serves where nothing is returned.
#define STROP_GIVES_NOTHING(name, reason) \
  STROP_TFLITE_API uintptr_t name() { return Refused(#name, reason, uintptr_t{0}); }

STROP_GIVES_NOTHING(TfLiteInterpreterGetVariableTensor, kVariables)

STROP_FAILS(TfLiteInterpreterGetBufferHandle, kDelegates)
STROP_FAILS(TfLiteInterpreterSetBufferHandle, kDelegates)
STROP_FAILS(TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels, kDelegates)
STROP_GIVES_NOTHING(TfLiteBackendBufferCreate, kDelegates)
STROP_GIVES_NOTHING(TfLiteBackendBufferDelete, kDelegates)
STROP_GIVES_NOTHING(TfLiteBackendBufferGetPtr, kDelegates)
STROP_GIVES_NOTHING(TfLiteBackendBufferSetPtr, kDelegates)
STROP_GIVES_NOTHING(TfLiteNnapiDelegateCreate, kDelegates)
STROP_GIVES_NOTHING(TfLiteNnapiDelegateDelete, kDelegates)
STROP_GIVES_NOTHING(TfLiteOpaqueDelegateCreate, kDelegates)
STROP_GIVES_NOTHING(TfLiteOpaqueDelegateDelete, kDelegates)
STROP_GIVES_NOTHING(TfLiteOpaqueDelegateGetData, kDelegates)
STROP_GIVES_NOTHING(TfLiteSynchronizationCreate, kDelegates)
STROP_GIVES_NOTHING(TfLiteSynchronizationDelete, kDelegates)
STROP_GIVES_NOTHING(TfLiteSynchronizationGetPtr, kDelegates)
STROP_GIVES_NOTHING(TfLiteSynchronizationSetPtr, kDelegates)

STROP_FAILS(TfLiteOpaqueContextAcquireSubgraphContext, kOperators)
STROP_FAILS(TfLiteOpaqueContextAddTensor, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetExecutionPlan, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetInputs, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetNodeAndRegistration, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetNodeInitDataMmapInfo, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetOutputs, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetSizeOfType, kOperators)
STROP_FAILS(TfLiteOpaqueContextGetVariables, kOperators)
STROP_FAILS(TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable, kOperators)
STROP_FAILS(TfLiteOpaqueContextReleaseSubgraphContext, kOperators)
STROP_FAILS(TfLiteOpaqueContextResizeTensor, kOperators)
STROP_FAILS(TfLiteOpaqueNodeGetCustomInitialData, kOperators)
STROP_FAILS(TfLiteOpaqueNodeInputs, kOperators)
STROP_FAILS(TfLiteOpaqueNodeOutputs, kOperators)
STROP_FAILS(TfLiteOpaqueNodeSetTemporaries, kOperators)
STROP_FAILS(TfLiteOpaqueNodeTemporaries, kOperators)
STROP_FAILS(TfLiteOpaqueTensorCopyFromBuffer, kOperators)
STROP_FAILS(TfLiteOpaqueTensorCopyToBuffer, kOperators)
STROP_FAILS(TfLiteOpaqueTensorGetDimSignature, kOperators)
STROP_FAILS(TfLiteOpaqueTensorGetNumDimsSignature, kOperators)
STROP_FAILS(TfLiteOpaqueTensorGetString, kOperators)
STROP_FAILS(TfLiteOpaqueTensorWriteString, kOperators)
STROP_FAILS(TfLiteOpaqueTensorWriteStrings, kOperators)
STROP_FAILS(TfLiteOperatorSetAsyncKernelWithData, kOperators)
STROP_FAILS(TfLiteOperatorSetFreeWithData, kOperators)
STROP_FAILS(TfLiteOperatorSetInitWithData, kOperators)
STROP_FAILS(TfLiteOperatorSetInvokeWithData, kOperators)
STROP_FAILS(TfLiteOperatorSetPrepareWithData, kOperators)
STROP_FAILS(TfLiteTensorCopy, kOperators)
STROP_FAILS(TfLiteTensorRealloc, kOperators)
STROP_FAILS(TfLiteTensorResizeMaybeCopy, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextGetName, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextGetNumNodes, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextGetNumTensors, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextGetOpaqueTensor, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextReportError, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueContextReportErrorVa, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetBuiltinData, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetInput, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetInputTensorIndex, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetOutput, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetOutputTensorIndex, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeGetUserData, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeNumberOfInputs, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueNodeNumberOfOutputs, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderCreate, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderDelete, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderSetAllocationType, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderSetData, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderSetQuantization, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderSetQuantizationParams, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorBuilderSetType, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorByteSize, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorData, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorDim, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetAllocationStrategy, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetAllocationType, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetBufferAddressStability, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetDataKnownStep, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetDataStability, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetShapeKnownStep, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorGetStringCount, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorIsVariable, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorName, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorNumDims, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorSetAllocationTypeToDynamic, kOperators)
STROP_GIVES_NOTHING(TfLiteOpaqueTensorType, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorCreate, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorCreateWithData, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorDelete, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorGetBuiltInCode, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorGetCustomName, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorGetUserData, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorGetVersion, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetAsyncKernel, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetFree, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetInit, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetInplaceOperator, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetInvoke, kOperators)
STROP_GIVES_NOTHING(TfLiteOperatorSetPrepare, kOperators)
STROP_GIVES_NOTHING(TfLiteQuantizationFree, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalCreate, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalDelete, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalGetBuiltInCode, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalGetCustomName, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalGetVersion, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalSetAsyncKernel, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalSetFree, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalSetInit, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalSetInvoke, kOperators)
STROP_GIVES_NOTHING(TfLiteRegistrationExternalSetPrepare, kOperators)
STROP_GIVES_NOTHING(TfLiteSparsityFree, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorDataFree, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorFree, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorGetAllocationStrategy, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorGetBufferAddressStability, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorGetDataKnownStep, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorGetDataStability, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorGetShapeKnownStep, kOperators)
STROP_GIVES_NOTHING(TfLiteTensorReset, kOperators)

STROP_GIVES_NOTHING(TfLiteInterpreterOptionsSetTelemetryProfiler, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryConversionMetadataGetModelOptimizationModes, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryConversionMetadataGetNumModelOptimizationModes, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryGpuDelegateSettingsGetBackend, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryGpuDelegateSettingsGetNumNodesDelegated, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryInterpreterSettingsGetConversionMetadata, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryInterpreterSettingsGetNumSubgraphInfo, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetryInterpreterSettingsGetSubgraphInfo, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetrySubgraphInfoGetNumQuantizations, kTelemetry)
STROP_GIVES_NOTHING(TfLiteTelemetrySubgraphInfoGetQuantizations, kTelemetry)

#undef STROP_FAILS
#undef STROP_GIVES_NOTHING

STROP_TFLITE_API TfLiteQuantization TfLiteOpaqueTensorGetQuantization() {
  return Refused(__func__, kOperators, TfLiteQuantization{});
}

STROP_TFLITE_API TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams() {
  return Refused(__func__, kOperators, TfLiteQuantizationParams{});
}

STROP_TFLITE_API uintptr_t TfLiteDelegateCreate(uintptr_t result_address) {
  return Refused(__func__, kDelegates, UnwrittenStruct(result_address));
}

STROP_TFLITE_API uintptr_t TfLiteNnapiDelegateOptionsDefault(uintptr_t result_address) {
  return Refused(__func__, kDelegates, UnwrittenStruct(result_address));
}

}  // namespace strop::litert
