package testkit

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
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
