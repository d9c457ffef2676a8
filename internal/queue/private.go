package queue

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"steward/internal/problem"
)

// privateServer is a Redis without a port or a disk, on a socket that only this user can open.
// Whichever process finds it missing starts it, and stops it again on leaving.
type privateServer struct {
	dataDir, socket string

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
	stopped bool
}

func newPrivateServer(dataDir string) *privateServer {
	return &privateServer{dataDir: dataDir, socket: socketPath(dataDir)}
}

// PrivateURL is the address of a data folder's private Redis.
func PrivateURL(dataDir string) string {
	return (&url.URL{Scheme: "unix", Path: socketPath(dataDir)}).String()
}

// socketPath is in the data folder, unless that would be too long for a socket.
func socketPath(dataDir string) string {
	const longest = 103
	if path := filepath.Join(dataDir, "queue", "redis.sock"); len(path) <= longest {
		return path
	}
	sum := sha256.Sum256([]byte(dataDir))
	return fmt.Sprintf("/tmp/steward-%d-%x/redis.sock", os.Getuid(), sum[:8])
}

func (p *privateServer) dial(ctx context.Context) (net.Conn, error) {
	if err := ownFolder(filepath.Dir(p.socket)); err != nil {
		return nil, err
	}
	if conn, err := p.connect(ctx); err == nil {
		return conn, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	guard := flock.New(filepath.Join(p.dataDir, "queue.lock"))
	if _, err := guard.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer guard.Close()
	if conn, err := p.connect(ctx); err == nil || p.stopped {
		return conn, err
	}
	return p.start(ctx)
}

func (p *privateServer) connect(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", p.socket)
}

// ownFolder makes a private folder, and refuses one that somebody else put there.
func ownFolder(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || int(owner.Uid) != os.Getuid() || !info.IsDir() {
		return problem.Flag("", "The queue's folder %s belongs to another user. Run Steward as that user, or choose another --data.", dir)
	}
	return nil
}

func (p *privateServer) start(ctx context.Context) (net.Conn, error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		if program, err = exec.LookPath("valkey-server"); err != nil {
			return nil, problem.Flag("", "Steward needs a Redis for its queue, and found no redis-server or valkey-server on PATH. "+
				"Install one (apt install redis-server, dnf install valkey, brew install redis), or name a running one with --queue redis://host:6379.")
		}
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, "--port", "0", "--unixsocket", p.socket, "--unixsocketperm", "700",
		"--save", "", "--appendonly", "no", "--dir", filepath.Dir(p.socket), "--loglevel", "warning")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &output, &output, childAttributes()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // on Linux the server dies with the thread that started it
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.process, p.exited = cmd.Process, exited
	for {
		if conn, err := p.connect(ctx); err == nil || ctx.Err() != nil {
			return conn, err
		}
		select {
		case <-exited:
			return nil, fmt.Errorf("%s stopped at once: %s", program, output.String())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (p *privateServer) stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.process == nil {
		return nil
	}
	if err := p.process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) { // it has nothing to save
		return err
	}
	<-p.exited
	return nil
}
