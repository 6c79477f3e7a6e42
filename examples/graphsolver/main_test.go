package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSolverAgreesWithGonum(t *testing.T) { require.NoError(t, run(61)) }
