package main

import (
	"log"
	"os"
)

func Example() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// noise at first:  0.50
	// after PCA:       0.10
	// after filtering: 0.17
	// both agree with gonum
}
