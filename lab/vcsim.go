// Serves govmomi's vCenter simulator, which Debian ships only as a library. The flags are vcsim's own.
package main

import (
	"crypto/tls"
	"flag"
	"log"
	"net/url"

	"github.com/vmware/govmomi/simulator"
)

func main() {
	listen := flag.String("l", "127.0.0.1:0", "address")
	username := flag.String("username", "", "login")
	password := flag.String("password", "", "password")
	cert := flag.String("tlscert", "", "certificate file")
	key := flag.String("tlskey", "", "key file")
	model := simulator.VPX()
	flag.IntVar(&model.Machine, "vm", model.Machine, "VMs per resource pool")
	flag.Parse()

	pair, err := tls.LoadX509KeyPair(*cert, *key)
	if err == nil {
		err = model.Create()
	}
	if err != nil {
		log.Fatal(err)
	}
	model.Service.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	model.Service.Listen = &url.URL{Host: *listen, User: url.UserPassword(*username, *password)}
	model.Service.NewServer()
	select {}
}
