package gaps

func ExampleShown() {
	// Output: shown
}

func ExampleSource() {}
