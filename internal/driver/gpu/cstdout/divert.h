#include <stddef.h>

int gocuda_stdout_divert(void *library);
void gocuda_stdout_restore(void);
char *gocuda_stdout_take(size_t *bytes);
