//go:build !linux || !cgo

package main

import "log"

func main() { log.Fatal("this benchmark needs Linux and cgo") }
