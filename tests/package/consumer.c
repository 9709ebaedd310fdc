/* A C program, built through pkg-config. */

#include <stdio.h>

#include <npuref/npuref.h>

int main(void) {
  int32_t x[2] = {7, 1564714939};
  int32_t y[4] = {-1, -1, -1, -1};
  const npuref_tensor input = {"x", x, "i32", 1, {2}};
  const npuref_tensor output = {"y", y, "i32", 2, {2, 2}};
  const npuref_call call = {"matrix_diag", &input, 1, NULL};
  if (npuref_run(&call, &output, 1) != NPUREF_OK || npuref_check(&call, &output, 1) != NPUREF_OK) {
    puts(npuref_report());
    return 1;
  }
  return y[0] == 7 && y[1] == 0 && y[2] == 0 && y[3] == 1564714939 ? 0 : 1;
}
