// The functions that strop.wasm exports: CMakeLists.txt reads their names from here. strop.h has
// their contracts. Pointers, sizes, statuses and bools are all numbers.

export type Pointer = number;

export interface CApi {
  readonly memory: WebAssembly.Memory;
  /** Runs the static constructors. */
  readonly _initialize: () => void;

  aligned_alloc(alignment: number, size: number): Pointer;
  free(block: Pointer): void;

  strop_last_error(): Pointer;

  strop_options_create(result: Pointer): number;
  strop_options_set_precision(options: Pointer, name: Pointer): number;
  strop_options_set_memory_limit(options: Pointer, bytes: bigint): number;
  strop_options_set_time_limit(options: Pointer, seconds: number): number;
  strop_options_pin_shape(options: Pointer, name: Pointer, shape: Pointer, rank: number): number;

  strop_model_load_memory(
    data: Pointer,
    size: number,
    use: number,
    options: Pointer,
    result: Pointer,
  ): number;
  strop_model_metadata_count(model: Pointer): number;
  strop_model_metadata_key(model: Pointer, index: number): Pointer;
  strop_model_metadata_value(model: Pointer, index: number): Pointer;
  strop_model_signature_count(model: Pointer): number;
  strop_model_signature(model: Pointer, index: number): Pointer;

  strop_signature_name(signature: Pointer): Pointer;
  strop_signature_input_count(signature: Pointer): number;
  strop_signature_output_count(signature: Pointer): number;
  strop_signature_input(signature: Pointer, index: number): Pointer;
  strop_signature_output(signature: Pointer, index: number): Pointer;

  strop_type_name(type: number): Pointer;
  strop_port_name(port: Pointer): Pointer;
  strop_port_alias(port: Pointer): Pointer;
  strop_port_type(port: Pointer): number;
  strop_port_shape(port: Pointer, shape: Pointer, rank: Pointer): number;
  strop_port_size_name(port: Pointer, axis: number): Pointer;
  strop_port_quantization(port: Pointer, scales: Pointer, zeros: Pointer, axis: Pointer): number;
  strop_port_normalization(port: Pointer, mean: Pointer, deviation: Pointer): number;
  strop_port_label_count(port: Pointer): number;
  strop_port_label(port: Pointer, index: number): Pointer;

  strop_session_create(model: Pointer, options: Pointer, result: Pointer): number;
  strop_session_select_signature(session: Pointer, index: number): number;
  strop_session_set_input_shape(
    session: Pointer,
    input: number,
    shape: Pointer,
    rank: number,
  ): number;
  strop_session_input_shape(session: Pointer, input: number, shape: Pointer, rank: Pointer): number;
  strop_session_input_buffer(session: Pointer, input: number, data: Pointer, size: Pointer): number;
  strop_session_run(session: Pointer): number;
  strop_session_output(session: Pointer, output: number, data: Pointer, size: Pointer): number;
  strop_session_output_shape(
    session: Pointer,
    output: number,
    shape: Pointer,
    rank: Pointer,
  ): number;
  strop_session_reset_state(session: Pointer): number;

  strop_frame_options_create(result: Pointer): number;
  strop_frame_options_free(options: Pointer): void;
  strop_frame_options_set_fit(options: Pointer, fit: number): number;
  strop_frame_options_set_bgr(options: Pointer, bgr: number): number;
  strop_frame_options_set_normalization(
    options: Pointer,
    mean: Pointer,
    deviation: Pointer,
    count: number,
  ): number;
  strop_session_set_frame(
    session: Pointer,
    input: number,
    pixels: Pointer,
    width: number,
    height: number,
    stride: number,
    format: number,
    options: Pointer,
    mapping: Pointer,
  ): number;
}
