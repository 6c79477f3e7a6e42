package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuickstart(t *testing.T) { require.NoError(t, run()) }
