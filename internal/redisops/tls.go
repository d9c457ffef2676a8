package redisops

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
)

// dialer opens a connection to one server of a target.
type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// tlsFiles are the PEM files that a target's address names.
type tlsFiles struct{ ca, cert, key string }

// newTLSDialer returns nil for a target without TLS.
func newTLSDialer(config *tls.Config, files tlsFiles) (dialer, error) {
	if config == nil {
		if files != (tlsFiles{}) {
			return nil, errors.New("ca, cert and key need a rediss:// address")
		}
		return nil, nil
	}
	if err := files.load(config); err != nil {
		return nil, err
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		d := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: configFor(config, host)}
		return d.DialContext(ctx, network, address)
	}, nil
}

func (f tlsFiles) load(config *tls.Config) error {
	if f.ca != "" {
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", f.ca)
		}
	}
	if f.cert == "" && f.key == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return err
	}
	config.Certificates = []tls.Certificate{pair}
	return nil
}

// configFor accepts a certificate for the server's own host, or for the host in the target's address:
// some clusters give each node a certificate, and others share one whose name only the first address has.
func configFor(target *tls.Config, host string) *tls.Config {
	if target.InsecureSkipVerify || host == target.ServerName {
		return target
	}
	config := target.Clone()
	if net.ParseIP(host) == nil {
		config.ServerName = host
	}
	config.InsecureSkipVerify = true // crypto/tls checks one name only, so VerifyConnection does all the checking
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: target.RootCAs, Intermediates: x509.NewCertPool(), DNSName: host}
		if leaf.VerifyHostname(target.ServerName) == nil {
			options.DNSName = target.ServerName
		}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := leaf.Verify(options)
		return err
	}
	return config
}
