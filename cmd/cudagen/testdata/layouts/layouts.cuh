#pragma once
struct Base { char tag; };
struct Inner { short s; double d; };
union Word { int i; float f; };
struct Empty {};
enum class Mode : unsigned char { slow, fast = 200 };

struct Record : Base {
  float2 pair;
  Inner inner[2];
  bool type;
  int *target;
  Word word;
  Empty nothing;
  Mode mode;
  int4 wide;
};
