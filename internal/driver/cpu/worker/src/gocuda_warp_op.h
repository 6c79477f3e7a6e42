// The operations that a warp's lanes do together. Both the worker and the prelude include this.
#pragma once

enum __gocuda_warp_op {
    __gocuda_op_sync,
    __gocuda_op_shuffle,
    __gocuda_op_shuffle_up,
    __gocuda_op_shuffle_down,
    __gocuda_op_shuffle_xor,
    __gocuda_op_ballot,
    __gocuda_op_match_any,
    __gocuda_op_match_all,
    __gocuda_op_add,
    __gocuda_op_min,
    __gocuda_op_max,
    __gocuda_op_and,
    __gocuda_op_or,
    __gocuda_op_xor,
};
