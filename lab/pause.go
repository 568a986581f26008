// The sandbox's only process in `make pod-test`. It holds the pod's namespaces.
package main

import "syscall"

func main() {
	for {
		syscall.Pause()
	}
}
