package redisops_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"steward/internal/redisops"
	kit "steward/internal/testkit"
)

func connect(t *testing.T, url string) (*redisops.Client, error) {
	target := kit.Must(redisops.NewTarget("test", url))(t)
	t.Cleanup(func() { kit.OK(t, target.Close()) })
	return target.Client(t.Context())
}

func TestAPasswordIsInNoErrorOrAddress(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"redis://:hunter2@127.0.0.1:1/x", "redis://u:hunter2%@127.0.0.1", "redis://u:hunter2/x@127.0.0.1", "redis://u:12?hunter2@127.0.0.1", "u:hunter2@127.0.0.1",
		"redis://u:1#hunter2@127.0.0.1", "redis://u:hunter2@127.0.0.1:1", "redis://127.0.0.1:1?master_name=m&password=hunter2",
	} {
		target, err := redisops.NewTarget("test", url)
		shown := fmt.Sprint(err)
		if err == nil {
			shown = target.Address
		}
		kit.Equal(t, "a password in "+shown, strings.Contains(shown, "hunter2"), false)
	}
}

func TestTLSAndUnixSockets(t *testing.T) {
	t.Parallel()
	// net/http/httptest has a certificate for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	dir, address := kit.ShortDir(t), kit.FreeAddress(t)
	cert, key, socket := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "redis.sock")
	kit.OK(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	kit.OK(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: kit.Must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey))(t)}), 0o600))
	_, port, _ := net.SplitHostPort(address)
	r := kit.StartRedis(t, "--unixsocket", socket, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no")

	for _, url := range []string{"rediss://" + address + "?ca=" + cert, "unix://" + socket} {
		r.Run("SET", "a", 1)
		kit.Equal(t, "deleted", kit.Must(kit.Must(connect(t, url))(t).Remove(t.Context(), redisops.Removal{Names: []string{"a"}}))(t).Deleted, 1)
	}
	_, err := connect(t, "rediss://"+address)
	kit.Contains(t, err, "certificate")
}

func TestACursorAboveInt64SurvivesStorageAndTheServer(t *testing.T) {
	t.Parallel()
	var cursor redisops.Cursor
	kit.OK(t, json.Unmarshal(kit.Must(json.Marshal(redisops.Cursor("9286422431637965696")))(t), &cursor))
	r := kit.StartRedis(t, "--slowlog-log-slower-than", "0")
	nodes := kit.Must(kit.Must(connect(t, r.URL))(t).Nodes(t.Context()))(t)
	defer nodes.Close()
	kit.OK(t, nodes[0].Walk(t.Context(), redisops.Scan{}, cursor, func(redisops.Page, int) error { return nil }))
	kit.Contains(t, r.Run("SLOWLOG", "GET", 5), "SCAN 9286422431637965696")
}

func TestDescribeFindsMissingPermissionsAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t, "--user", "u", "on", ">pw", "~*", "+@all", "-dump", "-lmpop")
	d := kit.Must(kit.Must(connect(t, "redis://u:pw@"+r.Addr))(t).Describe(t.Context(),
		redisops.Use{For: "backups", Commands: []string{"DUMP", "UNLINK"}}, redisops.Use{For: "inboxes", Commands: []string{"LMPOP"}}))(t)
	kit.Equal(t, "the description: topology", d.Topology, "redis.one_server")
	kit.Equal(t, "the description: missing", d.Missing, []redisops.Permission{{Command: "DUMP", For: "backups"}, {Command: "LMPOP", For: "inboxes"}})
	kit.Equal(t, "the description: DBSIZE", r.Run("DBSIZE"), "0")
}

func TestAClaimIsSafeToRepeatAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	client, lists := kit.Must(connect(t, r.URL))(t), redisops.Lists{Inbox: "i", Keys: []string{"urgent", "normal"}, PopFrom: "right"}
	claim := func(done, next string) redisops.Batch {
		return kit.Must(client.Claim(t.Context(), lists, done, next, 2))(t)
	}
	r.Run("LPUSH", "normal", "a", "b", "c")
	first := redisops.Batch{ID: "1", List: "normal", Items: []string{"a", "b"}}
	kit.Equal(t, "the claim", claim("", "1"), first)
	kit.Equal(t, "the same by a successor", claim("", "other"), first)

	r.Run("SET", "urgent", "not a list")
	_, err := client.Claim(t.Context(), lists, "1", "2", 2)
	kit.Contains(t, err, "WRONGTYPE")
	r.Run("DEL", "urgent")
	r.Run("LPUSH", "urgent", "u")
	r.Run("CONFIG", "SET", "maxmemory", 1)
	second := redisops.Batch{ID: "2", List: "urgent", Items: []string{"u"}}
	kit.Equal(t, "a claim on a full server", claim("1", "2"), second)
	kit.Equal(t, "a claim on a full server", claim("1", "2"), second)
	kit.Equal(t, "a claim on a full server", claim("2", "3"), redisops.Batch{ID: "3", List: "normal", Items: []string{"c"}})
	kit.Equal(t, "a claim on a full server", claim("3", "4"), redisops.Batch{})
	kit.Equal(t, "keys", r.Run("DBSIZE"), "0")
}
