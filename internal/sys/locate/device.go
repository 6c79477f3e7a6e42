package locate

import (
	"os"
	"strings"
)

// ChosenDevice returns GOCUDA_DEVICE in lower case, without surrounding space, so that all its readers agree.
func ChosenDevice() string { return strings.ToLower(strings.TrimSpace(os.Getenv("GOCUDA_DEVICE"))) }
