/* Strop's C API: load a .tflite, .onnx or .strop model, and run or convert it. Plain C99.
 *
 * Errors. A function that does work returns a strop_status, and strop_last_error() has the
 * message. A function that only looks something up returns it directly; given a null handle or an
 * index out of range it returns NULL or 0, and sets the message too. Pointers to results may be
 * NULL where a result is not wanted, except those that receive a new handle.
 *
 * Ownership. Free what a *_create or *_load_* function gives you with the matching *_free, in any
 * order; freeing NULL does nothing. Every other pointer that Strop returns is borrowed. Whatever
 * you pass in is copied, unless the function says otherwise. Text is NUL-terminated, and
 * paths on Windows are UTF-8.
 *
 * Threads. Any number of threads may use a handle through const pointers at once, so one model
 * serves sessions on many threads. Otherwise a handle belongs to one thread at a time; the
 * exception is strop_session_cancel.
 *
 * Releases. A program that follows one release's documentation keeps working with the next. Where
 * users gain from a break, CHANGELOG.md gives the upgrade step. */
#ifndef STROP_STROP_H
#define STROP_STROP_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define STROP_API __attribute__((visibility("default")))
#else
#define STROP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct strop_options strop_options;
typedef struct strop_model strop_model;
typedef struct strop_signature strop_signature;
typedef struct strop_port strop_port;
typedef struct strop_session strop_session;
typedef struct strop_frame_options strop_frame_options;
typedef struct strop_convert_options strop_convert_options;
typedef struct strop_node strop_node;

/* ---- Errors and the process ---------------------------------------------------------------- */

typedef int32_t strop_status;
enum {
  STROP_OK = 0,
  /* The model, an input or an argument is wrong. */
  STROP_ERROR_INVALID = 1,
  /* The model is valid, but Strop cannot run it. */
  STROP_ERROR_UNSUPPORTED = 2,
  /* A file or folder does not exist. */
  STROP_ERROR_NOT_FOUND = 3,
  /* A file cannot be read or written. */
  STROP_ERROR_IO = 4,
  STROP_ERROR_OUT_OF_MEMORY = 5,
  STROP_ERROR_CANCELLED = 6,
  /* A fault in Strop. */
  STROP_ERROR_INTERNAL = 7,
  STROP_ERROR_TIME_LIMIT = 8
};

/* The message of this thread's latest failure, valid until its next one. Never NULL. */
STROP_API const char* strop_last_error(void);

/* "MAJOR.MINOR.PATCH". */
STROP_API const char* strop_version(void);

/* Sends the process's warnings to `callback`, or for NULL to standard error, as at first. Calls
 * come from any thread and never overlap; `message` lasts for the call. */
typedef void (*strop_log_callback)(void* context, const char* message);
STROP_API strop_status strop_set_log_callback(strop_log_callback callback, void* context);

/* Caps the instruction set for the whole process: "baseline" or "all"; on x86-64 also "avx2",
 * "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16" or "avx512_amx"; on Arm "neon", "neon_fp16",
 * "neon_dot", "neon_i8mm" or "neon_bf16". Another architecture's name limits nothing. It must come
 * before the first model is loaded. */
STROP_API strop_status strop_limit_instruction_set(const char* name);

/* ---- Options: wherever they are taken, NULL means the defaults ----------------------------- */

STROP_API strop_status strop_options_create(strop_options** options);
STROP_API void strop_options_free(strop_options* options);

/* Threads per session, the caller's included. The default, 0, is one for each CPU that the process
 * may use, without big.LITTLE's little cores. All sessions share one pool of workers, sized for the
 * largest count. */
STROP_API strop_status strop_options_set_threads(strop_options* options, int threads);
/* "auto" (the default), "onednn", "eigen", "simd" or "reference". It is a preference: operators
 * that the back end lacks run on another. */
STROP_API strop_status strop_options_set_backend(strop_options* options, const char* name);
/* The type of convolutions and matrix products on floats: "auto" (the default), "f32", "bf16" or
 * "f16". "auto" uses bf16 only where the model has it, and never f16. "f16" also covers the cheap
 * operators between them; without Armv8.2 it warns once and uses f32. Inputs and outputs keep their
 * types. */
STROP_API strop_status strop_options_set_precision(strop_options* options, const char* name);
/* A file that `strop tune` has filled, whose measured times then pick the kernels. It is read when
 * a model is loaded and never written; a missing or damaged one gives a warning. The default, "",
 * is none. */
STROP_API strop_status strop_options_set_tuning_cache(strop_options* options, const char* path);
/* The most bytes that the tensors of a model and all its sessions may take, besides the model's
 * file. A call that needs more, even with the compiled plans gone, fails with
 * STROP_ERROR_OUT_OF_MEMORY. The default, 0, is the machine's memory, or the cgroup's limit if that
 * is less. */
STROP_API strop_status strop_options_set_memory_limit(strop_options* options, uint64_t bytes);
/* A run that has taken longer fails with STROP_ERROR_TIME_LIMIT after its current node. The
 * default, 0, is no limit. */
STROP_API strop_status strop_options_set_time_limit(strop_options* options, double seconds);
/* True reads the model's file and its external data into memory, so that they may be overwritten.
 * False maps them: that starts sooner and shares pages among processes, but the app must see to it
 * that they are replaced only by renaming while the model or a session of it lives. By default a
 * file is mapped only if it cannot be written. */
STROP_API strop_status strop_options_set_copy_file(strop_options* options, bool copy);
/* Checks a .strop file's weights against their checksums, which touches every page. By default that
 * is done unless the file is mapped. */
STROP_API strop_status strop_options_set_verify_weights(strop_options* options, bool verify);
/* On by default. */
STROP_API strop_status strop_options_set_optimize(strop_options* options, bool optimize);
/* Turns off one pass of the optimizer. The error for an unknown name lists them all. */
STROP_API strop_status strop_options_disable_pass(strop_options* options, const char* name);
/* Fixes the shape of a dynamic input for the model's life, so that more can be optimized. As in
 * LiteRT, it may also replace sizes that a .tflite file fixes, if the operators can take that. */
STROP_API strop_status strop_options_pin_shape(strop_options* options, const char* input_name,
                                               const int64_t* shape, size_t rank);

/* ---- Models: immutable, and shared by their sessions --------------------------------------- */

/* Loads and optimizes a model, whose format is told from its content. By default the model does not
 * depend on the file afterwards. After a failure *model is NULL. */
STROP_API strop_status strop_model_load_file(const char* path, const strop_options* options,
                                             strop_model** model);

typedef int32_t strop_memory_use;
enum {
  STROP_MEMORY_COPY = 0,
  /* The bytes must stay unchanged until the model and all its sessions are freed. They are copied
   * after all unless they start at a multiple of 16. */
  STROP_MEMORY_BORROW = 1
};
STROP_API strop_status strop_model_load_memory(const void* data, size_t size, strop_memory_use use,
                                               const strop_options* options, strop_model** model);

/* The model's memory goes when its last session has gone too. */
STROP_API void strop_model_free(strop_model* model);

/* Writes the model as a .strop file, which loads without being optimized again. Stored plans are
 * left out. After a failure `path` holds what it held before. It refuses to replace the .onnx or
 * .tflite file that the model came from. To quantize or tune as well, see strop_session_convert. */
STROP_API strop_status strop_model_save(const strop_model* model, const char* path);

/* Free text from the file, such as its name, author and licence, sorted by key. Like signatures,
 * ports and all that they return, it is valid while the model or a session of it lives. */
STROP_API size_t strop_model_metadata_count(const strop_model* model);
STROP_API const char* strop_model_metadata_key(const strop_model* model, size_t index);
STROP_API const char* strop_model_metadata_value(const strop_model* model, size_t index);

/* What the original .onnx or .tflite file declared, in that format's own terms, as JSON. Running
 * needs none of it: it is for code that has to describe a model as another runtime would. The text
 * is valid while the model or a session of it lives. */
STROP_API strop_status strop_model_source(const strop_model* model, const char** json);

/* A signature is one way to call a model. There is at least one, and the first is the default. */
STROP_API size_t strop_model_signature_count(const strop_model* model);
STROP_API const strop_signature* strop_model_signature(const strop_model* model, size_t index);

STROP_API const char* strop_signature_name(const strop_signature* signature);
STROP_API size_t strop_signature_input_count(const strop_signature* signature);
STROP_API size_t strop_signature_output_count(const strop_signature* signature);
STROP_API const strop_port* strop_signature_input(const strop_signature* signature, size_t index);
STROP_API const strop_port* strop_signature_output(const strop_signature* signature, size_t index);

/* ---- Ports: what the model declares about an input or output ------------------------------- */

/* The numbers are ONNX's. */
typedef int32_t strop_type;
enum {
  STROP_TYPE_FLOAT32 = 1,
  STROP_TYPE_UINT8 = 2,
  STROP_TYPE_INT8 = 3,
  STROP_TYPE_UINT16 = 4,
  STROP_TYPE_INT16 = 5,
  STROP_TYPE_INT32 = 6,
  STROP_TYPE_INT64 = 7,
  /* One byte, 0 or 1. */
  STROP_TYPE_BOOL = 9,
  STROP_TYPE_FLOAT16 = 10,
  STROP_TYPE_FLOAT64 = 11,
  STROP_TYPE_UINT32 = 12,
  STROP_TYPE_UINT64 = 13,
  STROP_TYPE_BFLOAT16 = 16
};

/* NumPy's spelling, such as "float32". */
STROP_API const char* strop_type_name(strop_type type);
/* Bytes per element. */
STROP_API size_t strop_type_size(strop_type type);

STROP_API const char* strop_port_name(const strop_port* port);
/* What a TFLite signature calls the port, such as "x" for "serving_default_x:0"; else "". */
STROP_API const char* strop_port_alias(const strop_port* port);
STROP_API strop_type strop_port_type(const strop_port* port);
/* The sizes, with -1 for each dynamic dimension. False if not even the rank is known. */
STROP_API bool strop_port_shape(const strop_port* port, const int64_t** shape, size_t* rank);
/* What the model calls a dynamic dimension, such as "batch"; "" if it is fixed or has no name. */
STROP_API const char* strop_port_size_name(const strop_port* port, size_t axis);

/* real = scale * (stored - zero point). Returns the number of pairs: 0 for plain numbers, else 1
 * for the whole tensor (and *axis is -1) or one per index of *axis. */
STROP_API size_t strop_port_quantization(const strop_port* port, const float** scales,
                                         const int64_t** zero_points, int* axis);

/* The model's own rule for a picture: (pixel - mean) / deviation, with pixels from 0 to 255.
 * Returns the number of pairs: 0 if it has none, else 1 or one per channel. */
STROP_API size_t strop_port_normalization(const strop_port* port, const float** mean,
                                          const float** deviation);

/* The class names that the model carries, if any. */
STROP_API size_t strop_port_label_count(const strop_port* port);
STROP_API const char* strop_port_label(const strop_port* port, size_t index);

/* ---- Sessions: inputs, outputs, working memory and recurrent state -------------------------
 * Tensors are dense and row-major, in the model's own axis order. Inputs and outputs are numbered
 * as in the session's signature. When a run has the shapes of the one before, Strop's own code
 * allocates nothing, unless a NaN or an infinity reaches a 3x3 convolution. oneDNN does allocate,
 * in the nodes that it runs. Other shapes allocate only where they outgrow the session's memory, or
 * the model has to be compiled again for them. */

/* Only the thread count and, if it has one, the time limit are read from `options`; NULL keeps
 * those that the model was loaded with. After a failure *session is NULL. */
STROP_API strop_status strop_session_create(const strop_model* model, const strop_options* options,
                                            strop_session** session);
STROP_API void strop_session_free(strop_session* session);

/* Each signature keeps its own inputs and outputs; all share the recurrent state. */
STROP_API strop_status strop_session_select_signature(strop_session* session, size_t index);
STROP_API const strop_signature* strop_session_signature(const strop_session* session);

/* Chooses an input's dynamic dimensions. A change drops the input's data or binding. */
STROP_API strop_status strop_session_set_input_shape(strop_session* session, size_t input,
                                                     const int64_t* shape, size_t rank);
/* As set; else the model's, if it is fixed or the file suggests one; else an error. Valid until
 * the shape is set again. */
STROP_API strop_status strop_session_input_shape(const strop_session* session, size_t input,
                                                 const int64_t** shape, size_t* rank);

/* The session's own memory for an input, to be filled by the caller, and its size in bytes. It
 * holds zeros at first, runs never change it, and it is valid until the shape changes or memory is
 * released. Ends any binding of the input. */
STROP_API strop_status strop_session_input_buffer(strop_session* session, size_t input, void** data,
                                                  size_t* size);
/* Runs read `data` in place, so it must outlast those that use it. It is aligned to the element
 * size, and `size` is exactly the input's size in bytes. */
STROP_API strop_status strop_session_bind_input(strop_session* session, size_t input,
                                                const void* data, size_t size);
/* Runs write the output to `data`, which is aligned to the element size, and fail if it is too
 * small or overlaps another output. NULL ends the binding.
 *
 * It may be an input's memory, if both start at the same address: a key-value cache's past and
 * present, say. The run reads the old contents throughout, and leaves them if it fails. An output
 * that only overwrites rows of that input, or adds to its end, costs those rows alone. */
STROP_API strop_status strop_session_bind_output(strop_session* session, size_t output, void* data,
                                                 size_t capacity);

/* Makes `output` the next run's `input`, from now on: the session keeps it as recurrent state.
 * Appending to such state, along any axis, or overwriting rows of it costs those rows alone. Each
 * port may be in one pair. Signatures that keep inputs of the same alias, or else name, share one
 * value.
 *
 * Until it is set, and after strop_session_reset_state, it is zeros. A dynamic dimension is then 0
 * if the model appends along it; else what its name or the output's shape make it; else as last
 * set, or 1.
 *
 * The input's functions reach the state: a new shape makes it zeros, binding copies data into it
 * at once, and its buffer is valid until the next call that takes the session as non-const. Reading
 * a state that grows, through either port, copies it. */
STROP_API strop_status strop_session_keep_state(strop_session* session, size_t output,
                                                size_t input);

/* Optional: compiles the model and binds it to the current shapes, as the next run would. What
 * follows a loop, or a branch or shape that depends on data, is left to that run. */
STROP_API strop_status strop_session_prepare(strop_session* session);
/* Fails if an input has no data. After a failure the recurrent state is as it was, and the session
 * can be used again. */
STROP_API strop_status strop_session_run(strop_session* session);

/* An output of the latest run, and its size in bytes. This and its shape are valid until the next
 * call that takes the session as non-const. After strop_session_prepare alone, *data is NULL. */
STROP_API strop_status strop_session_output(const strop_session* session, size_t output,
                                            const void** data, size_t* size);
STROP_API strop_status strop_session_output_shape(const strop_session* session, size_t output,
                                                  const int64_t** shape, size_t* rank);

/* From any thread: makes the run in progress, if there is one, fail with STROP_ERROR_CANCELLED
 * after its current node. */
STROP_API strop_status strop_session_cancel(strop_session* session);
/* Puts recurrent state back to what it was in the new session, and kept state to its zeros. */
STROP_API strop_status strop_session_reset_state(strop_session* session);
/* Gives one of the model's variables, numbered as strop_model_source lists them, the value that it
 * has in `from`, or for NULL its first value. `from` is a session of the same file, which may have
 * been loaded with other options. */
STROP_API strop_status strop_session_copy_variable(strop_session* session, size_t variable,
                                                   const strop_session* from);
/* Gives back working memory, the outputs and the model's plans, as after one large input.
 * The next run compiles again. Inputs keep their data, but their buffers may move. */
STROP_API strop_status strop_session_release_memory(strop_session* session);

/* Times each node on the session's current inputs, over `runs` runs (at most 10000) or for 0 a
 * second's worth, and gives what `strop profile --json` prints: times, memory and advice. It runs
 * in a session of its own, from fresh state, so this one's state stays as it is and cancelling
 * does not reach it. The text is valid until the next call that gives JSON for the session. */
STROP_API strop_status strop_session_profile(strop_session* session, int runs, const char** json);

/* ---- Inspecting, tuning and converting -------------------------------------------------------
 * These use the session's signature, thread count and current inputs. An input without data gets
 * made-up numbers; one without a shape gets a guess, and a warning. The session's inputs, outputs
 * and state stay as they are, and so do its model and all other models.
 *
 * Each gives a report: what the command of the same name prints with --json. The text is valid
 * until the next call that gives JSON for the session. Callbacks are called on the caller's thread,
 * and must not use the session that the call was given. */

/* Ports, the optimizer's rewrites, stored plans, and each node with its kernel and layout. If some
 * nodes depend on the inputs' values, the model is run once to find them, with a warning. */
STROP_API strop_status strop_session_inspect(strop_session* session, const char** json);

/* Says that `done` of a stage's `total` steps are finished. `stage`, such as "tuning", and
 * `detail`, which may be "", are for people, and last for the call. A stage may come more than
 * once. Return false to make the work fail with STROP_ERROR_CANCELLED; strop_session_cancel does
 * not stop it. */
typedef bool (*strop_progress_callback)(void* context, const char* stage, size_t done, size_t total,
                                        const char* detail);

/* Times the kernels of convolutions and matrix products for up to about `seconds`, and adds the
 * results to the file `cache`, for strop_options_set_tuning_cache. It times every back end,
 * whichever the options prefer. `progress` may be NULL. */
STROP_API strop_status strop_session_tune(strop_session* session, const char* cache, double seconds,
                                          strop_progress_callback progress, void* context,
                                          const char** json);

/* Writes the session's model as a .strop file, compressed and with stored plans as `options` say.
 * `options` and `progress` may be NULL. After a failure or a cancellation `path` holds what it held
 * before. The model's own file may be replaced only if it is a .strop file and is not compressed
 * further. Its stored plans are kept only beside new ones and without compression; a model that is
 * neither mapped nor borrowed then keeps only this machine's. */
STROP_API strop_status strop_session_convert(strop_session* session, const char* path,
                                             const strop_convert_options* options,
                                             strop_progress_callback progress, void* context,
                                             const char** json);

STROP_API strop_status strop_convert_options_create(strop_convert_options** options);
STROP_API void strop_convert_options_free(strop_convert_options* options);

/* Gives every input of `session` the data of calibration sample number `sample`, as for a run. The
 * session is new for each call, and Strop frees it. Data that is bound to it is read after the
 * callback returns, so it must last until the next call or the conversion's end. Each sample is
 * asked for several times, and must be the same each time. Any result but STROP_OK ends the
 * conversion with that status. */
typedef strop_status (*strop_sample_callback)(void* context, size_t sample, strop_session* session);

/* Makes convolutions and matrix products compute on `type`, which is "int8", with ranges measured
 * on `sample_count` typical inputs. `context` must last while the options are used. */
STROP_API strop_status strop_convert_options_set_quantize(strop_convert_options* options,
                                                          const char* type, size_t sample_count,
                                                          strop_sample_callback samples,
                                                          void* context);
/* Leaves a node in float when quantizing. */
STROP_API strop_status strop_convert_options_keep_float(strop_convert_options* options,
                                                        const char* node);
/* Stores large float weights as "f16" or "int8", and the model computes as before; or as "int4",
 * on which it computes directly. The report then says how far that moved the outputs, on the
 * session's inputs. */
STROP_API strop_status strop_convert_options_set_weights(strop_convert_options* options,
                                                         const char* type);
/* Tunes as strop_session_tune does, and stores the plan and packed weights for this machine.
 * `cache` may be NULL. */
STROP_API strop_status strop_convert_options_set_tune(strop_convert_options* options,
                                                      const char* cache, double seconds);
/* Stores the cost model's plan and packed weights for a class of CPU, which need not be this
 * machine's. The error for an unknown name lists them all. */
STROP_API strop_status strop_convert_options_add_target(strop_convert_options* options,
                                                        const char* cpu);

/* ---- Camera frames ------------------------------------------------------------------------- */

/* One byte per channel, in this order in memory. Alpha is ignored. */
typedef int32_t strop_pixel_format;
enum {
  STROP_PIXELS_RGB = 0,
  STROP_PIXELS_BGR = 1,
  STROP_PIXELS_RGBA = 2,
  STROP_PIXELS_BGRA = 3,
  STROP_PIXELS_GRAY = 4
};

typedef int32_t strop_fit;
enum {
  /* The whole frame fills the whole input. */
  STROP_FIT_STRETCH = 0,
  /* Keeps proportions, and cuts off two edges equally. */
  STROP_FIT_CROP = 1,
  /* Keeps proportions, and centres the frame between black bars. */
  STROP_FIT_LETTERBOX = 2
};

STROP_API strop_status strop_frame_options_create(strop_frame_options** options);
STROP_API void strop_frame_options_free(strop_frame_options* options);

/* STROP_FIT_STRETCH by default. */
STROP_API strop_status strop_frame_options_set_fit(strop_frame_options* options, strop_fit fit);
/* Whether the model wants blue first. By default it gets red first. */
STROP_API strop_status strop_frame_options_set_bgr(strop_frame_options* options, bool bgr);
/* (pixel - mean) / deviation, with pixels from 0 to 255. `count` is 1, or 3 for one pair per
 * channel in the model's order, or 0 for the default. That is the model's own rule if it has one
 * and the input is float or quantized. Failing that, a float or quantized input of over 8 bits
 * gets 0 to 1, and any other the pixels themselves, unquantized (minus 128 for int8). */
STROP_API strop_status strop_frame_options_set_normalization(strop_frame_options* options,
                                                             const float* mean,
                                                             const float* deviation, size_t count);

/* The point (x, y) of the input, in pixels from its top left corner, shows the point
 * (x * scale_x + offset_x, y * scale_y + offset_y) of the frame. */
typedef struct strop_frame_mapping {
  float scale_x;
  float scale_y;
  float offset_x;
  float offset_y;
} strop_frame_mapping;

/* Fills an input's buffer from a frame: resizes it (bilinear, or by averaging areas when it
 * shrinks), normalizes it and, if the input is quantized, quantizes it. `stride` is the distance
 * between rows in bytes, or 0 if they are packed. The input must hold one picture of 1 or 3
 * channels, first or last, with or without a batch axis; set its shape first if that is dynamic.
 * Frames of a size and format that it has seen need no allocation. */
STROP_API strop_status strop_session_set_frame(strop_session* session, size_t input,
                                               const void* pixels, int width, int height,
                                               size_t stride, strop_pixel_format format,
                                               const strop_frame_options* options,
                                               strop_frame_mapping* mapping);

/* ---- Custom operators ---------------------------------------------------------------------- */

/* Returns STROP_OK, or else what strop_node_fail returns. Calls come from any thread, and from
 * several at once. `node` and all that it lends last for the call. */
typedef strop_status (*strop_operator_function)(void* context, strop_node* node);

/* Supplies an operator to the models loaded with these options. `name` is a TFLite custom code or
 * an ONNX "domain.op_type", as the error for a missing operator spells it, and replaces any other
 * operator of that name. A .strop file holds only the name, so it needs the operator too.
 *
 * `shape` checks the inputs and options, which come from the model, and sets every output. While a
 * model loads, a size that is not known yet is -1, and an input of unknown rank is tried at each
 * rank; only the outputs' types and ranks are kept from such calls. It sees the real sizes before
 * `compute` does.
 *
 * `compute` fills the outputs, from the inputs and options alone: Strop merges equal nodes, and
 * computes those on constants ahead of time. It is not called if all outputs are empty.
 *
 * `release`, unless NULL, gets `context` once the options and their models and sessions are done
 * with it, or at once if this call fails. */
STROP_API strop_status strop_options_add_operator(strop_options* options, const char* name,
                                                  strop_operator_function shape,
                                                  strop_operator_function compute, void* context,
                                                  void (*release)(void* context));

/* Dense and row-major. Every field is 0 or NULL for a tensor that the node does not have. */
typedef struct strop_tensor {
  strop_type type;
  size_t rank;
  const int64_t* shape;
  /* The elements, and how many. NULL and 0 in a shape function. */
  const void* data;
  size_t count;
} strop_tensor;

/* Omitted inputs count too. */
STROP_API size_t strop_node_input_count(const strop_node* node);
STROP_API size_t strop_node_output_count(const strop_node* node);
STROP_API strop_tensor strop_node_input(const strop_node* node, size_t index);

/* Only in a shape function. */
STROP_API strop_status strop_node_set_output(strop_node* node, size_t index, strop_type type,
                                             const int64_t* shape, size_t rank);
/* Only in a compute function: an output, and its memory to fill, which overlaps no other. */
STROP_API strop_tensor strop_node_output(const strop_node* node, size_t index);
STROP_API void* strop_node_output_buffer(strop_node* node, size_t index);

/* Makes `message`, after the node's name, the error of the load or run. Returns
 * STROP_ERROR_INVALID. */
STROP_API strop_status strop_node_fail(strop_node* node, const char* message);

/* The node's options: TFLite's custom options as they are, or ONNX's attributes as a FlexBuffers
 * map. */
STROP_API const void* strop_node_options(const strop_node* node, size_t* size);

/* These read options that are a FlexBuffers map, as TFLite's usually are. Each key has a list of
 * values, where a single value is a list of one and a blob is a list of bytes. The count is 0 if
 * the key is absent. A value that is absent or of another kind gives false and leaves *value as it
 * was. Integers and bools may be read as floats, and whole floats as integers. */
STROP_API size_t strop_node_option_count(const strop_node* node, const char* key);
STROP_API bool strop_node_option_int(const strop_node* node, const char* key, size_t index,
                                     int64_t* value);
STROP_API bool strop_node_option_float(const strop_node* node, const char* key, size_t index,
                                       double* value);
STROP_API bool strop_node_option_text(const strop_node* node, const char* key, size_t index,
                                      const char** value);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif /* STROP_STROP_H */
