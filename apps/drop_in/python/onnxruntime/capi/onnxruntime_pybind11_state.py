from strop.compat._absent import absent
from strop.compat.onnxruntime import *  # noqa: F403
from strop.compat.onnxruntime import SessionOptions
from strop.compat.onnxruntime._errors import (  # noqa: F401
    DeviceReset,
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
    lacking,
)

get_default_session_options = SessionOptions

globals().update(
    absent(
        """ArenaExtendStrategy OrtCompiledModelCompatibility OrtDeviceEpIncompatibilityReason
        OrtValueVector SessionObjectInitializer SparseBlockSparseView SparseCooView SparseCsrView
        get_all_operator_schema get_all_opkernel_def get_compatibility_info_from_model
        get_compatibility_info_from_model_bytes get_hardware_device_ep_incompatibility_details
        get_hardware_devices get_model_compatibility_for_ep_devices get_registered_ep_kernel_defs
        get_session_initializer kNextPowerOfTwo kSameAsRequested opkernel
        pack_fp4_weights_for_cuda_moe_gemm quantize_matmul_2bits quantize_matmul_4bits
        quantize_matmul_8bits quantize_matmul_bnb4 quantize_qdq_matmul_2bits
        quantize_qdq_matmul_4bits schemadef""",
        lacking,
    )
)
