// Package cstdout takes what one shared library writes to C's stdout, and lets every other writer's text through.
//
// NVIDIA's driver formats a kernel's printf on the host and writes it there, from whichever thread and call it
// likes. Redirecting the file descriptor would take the whole process's output with it. So glibc's stdout
// variable is pointed at a stream that looks up the call stack to see who is writing.
package cstdout
