/* npuref for C, and for C++ builds that cannot include its C++20 headers. */
#ifndef NPUREF_NPUREF_H
#define NPUREF_NPUREF_H

/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPUREF_MAX_RANK 16
#define NPUREF_MAX_TILING_BYTES 256

/* As the command's exit status. `npuref_report` says more. */
typedef enum npuref_status {
  NPUREF_OK = 0,
  NPUREF_FAILED = 1,      /* A mismatch, a fault or a plan's hazard. */
  NPUREF_BAD_INPUT = 2,   /* No tensor was written. */
  NPUREF_INCONCLUSIVE = 3 /* The data cannot distinguish a correct output from an incorrect one. */
} npuref_status;

/* A dense, row-major tensor in the caller's memory: {"x", data, "f16", 2, {512, 1024}}. */
typedef struct npuref_tensor {
  const char* name;
  void* data; /* An input is only read, except by `npuref_generate`. */
  const char* dtype;
  int rank;
  int64_t shape[NPUREF_MAX_RANK];
} npuref_tensor;

/* `options` is null, or NAME=VALUE pairs apart by spaces or commas: the operator's attributes; soc,
 * cores and ub_bytes; seed; and rule (repeatable), rtol, atol, ratio and intermediates. */
typedef struct npuref_call {
  const char* op;
  const npuref_tensor* inputs;
  size_t input_count;
  const char* options;
} npuref_call;

/* A tiling record as the vendor serialises it. A user's own may have -1 for any of the first three.
 */
typedef struct npuref_tiling {
  int64_t tiling_key;
  int64_t block_dim;
  int64_t workspace_bytes;
  size_t size;
  unsigned char bytes[NPUREF_MAX_TILING_BYTES];
} npuref_tiling;

/* Fills the call's inputs from the seed. */
npuref_status npuref_generate(const npuref_call* call);

/* Sets the dtype, rank and shape of the output that `output->name` names. */
npuref_status npuref_describe_output(const npuref_call* call, npuref_tensor* output);

/* Write the outputs that are listed: in f32 and in the plan's order, or in float64 rounded once.
 */
npuref_status npuref_run(const npuref_call* call, const npuref_tensor* outputs, size_t count);
npuref_status npuref_golden(const npuref_call* call, const npuref_tensor* outputs, size_t count);

/* Judges a kernel's outputs, or any tensor against the caller's own golden. */
npuref_status npuref_check(const npuref_call* call, const npuref_tensor* got, size_t count);
npuref_status npuref_compare(const npuref_tensor* got, const npuref_tensor* golden,
                             const char* options);

/* Plans the call; its inputs need no data. `tiling` may be null. */
npuref_status npuref_plan(const npuref_call* call, npuref_tiling* tiling);

/* Runs the call on the simulated NPU, under `tiling` or, if that is null, the planner's record.
 * With the option dry_run=true it checks the tiling from shapes alone, and inputs need no data. */
npuref_status npuref_sim(const npuref_call* call, const npuref_tiling* tiling);

/* The report or error of this thread's last call. It is valid until the thread's next call. */
const char* npuref_report(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, performance-enum-size) */

#endif
