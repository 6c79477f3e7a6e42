// clock is built in.
#pragma once
