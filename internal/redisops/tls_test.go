package redisops_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kit "steward/internal/testkit"
)

// startTLSNode starts a cluster's node with a certificate of its own for a host. It returns the certificate and the TLS port.
func startTLSNode(t *testing.T, host string, args ...string) (certificate []byte, port string) {
	key := kit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kit.Must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))(t)})
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: kit.Must(x509.MarshalPKCS8PrivateKey(key))(t)})
	file := filepath.Join(t.TempDir(), "node.pem")
	kit.OK(t, os.WriteFile(file, append(private, certificate...), 0o600))
	_, port, _ = net.SplitHostPort(kit.FreeAddress(t))
	_, bus, _ := net.SplitHostPort(kit.FreeAddress(t))
	node := kit.StartRedis(t, append(args, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1", "--tls-cluster", "yes",
		"--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-ca-cert-file", file, "--tls-auth-clients", "no")...)
	node.Run("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	kit.Eventually(t, "the cluster is whole", func() bool { return strings.Contains(node.Run("CLUSTER", "INFO"), "cluster_state:ok") })
	return certificate, port
}

// The target's address is localhost, and the cluster says that its node is at 127.0.0.1.
func TestANodesCertificateNamesItOrTheTarget(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host              string
		trusted, accepted bool
	}{
		"its own name":      {"127.0.0.1", true, true},
		"the target's name": {"localhost", true, true},
		"another's name":    {"other.test", true, false},
		"an unknown signer": {"127.0.0.1", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			certificate, nodePort := startTLSNode(t, c.host)
			roots, seedPort := startTLSNode(t, "localhost", "--cluster-announce-tls-port", nodePort) // it sends clients on to the other
			if c.trusted {
				roots = append(roots, certificate...)
			}
			ca := filepath.Join(t.TempDir(), "ca.pem")
			kit.OK(t, os.WriteFile(ca, roots, 0o600))
			client := kit.Must(connect(t, "rediss://localhost:"+seedPort+"?ca="+ca))(t)
			_, err := client.Identity(t.Context())
			if c.accepted {
				kit.OK(t, err)
			} else {
				kit.Contains(t, err, "x509")
			}
		})
	}
}
