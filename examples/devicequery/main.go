// Devicequery lists each device's properties. With -diagnose it also says which libraries and headers were found.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"reflect"
	"text/tabwriter"

	"github.com/gocudacore/cuda"
)

func main() {
	diagnose := flag.Bool("diagnose", false, "list every library and header looked for")
	flag.Parse()
	if *diagnose {
		fmt.Println(cuda.Diagnose())
	}
	gpus, err := cuda.Count()
	if errors.Is(err, cuda.ErrNoDriver) {
		fmt.Println("There is no NVIDIA driver.")
	} else if err != nil {
		log.Fatal(err)
	}
	for ordinal := range gpus {
		if err := describe(cuda.Open(ordinal, nil)); err != nil {
			log.Fatal(err)
		}
	}
	if err := describe(cuda.OpenCPU(nil)); err != nil {
		fmt.Println("There is no CPU device:", err)
	}
}

func describe(dev *cuda.Device, err error) error {
	if err != nil {
		return err
	}
	defer dev.Close()
	free, _, err := dev.MemoryInfo()
	if err != nil {
		return err
	}
	fmt.Println(dev)
	table, properties := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), reflect.ValueOf(dev.Properties())
	for i := range properties.NumField() {
		fmt.Fprintf(table, "  %s\t%v\n", properties.Type().Field(i).Name, properties.Field(i))
	}
	fmt.Fprintf(table, "  free memory\t%d\n", free)
	return table.Flush()
}
