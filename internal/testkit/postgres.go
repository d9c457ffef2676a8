package testkit

import (
	"bytes"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Postgres is a server, and a pool of connections to its empty database.
type Postgres struct {
	*sql.DB
	URL string

	tb       testing.TB
	bin, dir string
	port     string
	process  *Process
	as       *syscall.Credential
}

// StartPostgres starts a server. It refuses to run as root, so for root it runs as nobody.
func StartPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	initdb := Find(tb, "/usr/lib/postgresql/*/bin/initdb", "initdb")
	address := FreeAddress(tb)
	p := &Postgres{tb: tb, bin: filepath.Dir(initdb), dir: ShortDir(tb), URL: "postgres://steward@" + address + "/postgres?sslmode=disable"}
	_, p.port, _ = net.SplitHostPort(address)
	if os.Geteuid() == 0 {
		nobody := Must(user.Lookup("nobody"))(tb)
		uid, gid := Must(strconv.Atoi(nobody.Uid))(tb), Must(strconv.Atoi(nobody.Gid))(tb)
		OK(tb, os.Chown(p.dir, uid, gid))
		p.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	if output, err := p.command("initdb", "-U", "steward", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync").CombinedOutput(); err != nil {
		tb.Fatalf("initdb: %v\n%s", err, output)
	}
	p.DB = Must(sql.Open("pgx", p.URL))(tb)
	p.start()
	tb.Cleanup(func() { _ = p.Close() })
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := Command(filepath.Join(p.bin, program), append([]string{"-D", p.dir}, args...)...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.as}
	return cmd
}

func (p *Postgres) start() {
	process := Start(p.tb, p.command("postgres", "-p", p.port, "-h", "127.0.0.1", "-k", p.dir))
	p.process = process
	p.tb.Cleanup(p.stop)
	Eventually(p.tb, "PostgreSQL is up", func() bool { return process.Exited() || p.PingContext(p.tb.Context()) == nil })
	if process.Exited() {
		p.tb.Fatalf("PostgreSQL stopped: %s", &process.Err)
	}
}

// stop is PostgreSQL's immediate shutdown: a crash that leaves no process behind.
func (p *Postgres) stop() {
	p.process.Signal(syscall.SIGQUIT)
	p.process.Status()
}

// Restart crashes the server and starts it again.
func (p *Postgres) Restart() {
	p.stop()
	p.start()
}

// RestoreDump loads what pg_dump writes of the database into another server's.
func (p *Postgres) RestoreDump(into *Postgres) {
	p.tb.Helper()
	load := Command(filepath.Join(p.bin, "psql"), "--quiet", "--set", "ON_ERROR_STOP=1", into.URL)
	load.Stdin = bytes.NewReader(Must(Command(filepath.Join(p.bin, "pg_dump"), "--clean", "--if-exists", p.URL).Output())(p.tb))
	if output, err := load.CombinedOutput(); err != nil {
		p.tb.Fatalf("psql: %v\n%s", err, output)
	}
}

// NewTimeline restarts the server as a standby and promotes it, as a failover or a recovery to a point in time does.
func (p *Postgres) NewTimeline() {
	p.stop()
	OK(p.tb, os.WriteFile(filepath.Join(p.dir, "standby.signal"), nil, 0o666))
	OK(p.tb, os.Chmod(filepath.Join(p.dir, "standby.signal"), 0o666)) // the server may be another user's
	p.start()
	Must(p.Exec("SELECT pg_promote()"))(p.tb)
}

// StartPooler starts PgBouncer in front of the server, in session or transaction mode, and returns its URL.
func (p *Postgres) StartPooler(mode string) string {
	p.tb.Helper()
	address := FreeAddress(p.tb)
	_, port, _ := net.SplitHostPort(address)
	file := filepath.Join(p.dir, "pgbouncer-"+port+".ini")
	config := fmt.Sprintf("[databases]\npostgres = host=127.0.0.1 port=%s user=steward\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = %s\nserver_round_robin = 1\ndefault_pool_size = 40\n", p.port, port, mode)
	OK(p.tb, os.WriteFile(file, []byte(config), 0o644))
	cmd := Command(Find(p.tb, "pgbouncer", "/usr/sbin/pgbouncer"), file)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.as}
	pooler := Start(p.tb, cmd)
	Eventually(p.tb, "PgBouncer is up", func() bool { return pooler.Exited() || strings.Contains(pooler.Err.String(), "process up") })
	if pooler.Exited() {
		p.tb.Fatalf("PgBouncer stopped: %s", &pooler.Err)
	}
	return "postgres://steward@" + address + "/postgres?sslmode=disable"
}
