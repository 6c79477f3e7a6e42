#include "layouts.cuh"

__global__ void bump(Record *records, Record by, Empty, Word extra) {
  Record &r = records[threadIdx.x];
  r.tag += by.tag;
  r.pair.y += by.pair.y;
  r.inner[1].d += by.inner[1].d;
  r.type = by.type;
  r.mode = by.mode;
  r.wide.w += by.wide.w + by.word.i + extra.i;
  *by.target = sizeof(Record);
}
