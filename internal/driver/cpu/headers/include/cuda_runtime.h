// What device code needs from this header is built in, but for the C headers that it brings along.
#include <math.h>
