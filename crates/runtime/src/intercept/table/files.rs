//! Files, folders, terminals and streams.

use libc::{dirent, mntent};

use super::*;

unsafe fn wrote_folder_entry(at: Address) {
    wrote_bytes(at, load::<u16>(at + core::mem::offset_of!(dirent, d_reclen)).into());
}

unsafe fn wrote_mount(at: Address) {
    wrote::<mntent>(at);
    let mount = load::<mntent>(at);
    for field in [mount.mnt_fsname, mount.mnt_dir, mount.mnt_type, mount.mnt_opts] {
        wrote_string(field as Address);
    }
}

/// A `struct file_handle` is the length of its contents, its type, and the contents.
unsafe fn handle_size(handle: Address) -> usize {
    value::<u32>(handle);
    if handle == 0 { 0 } else { size_of::<[u32; 2]>() + load::<u32>(handle) as usize }
}

/// `wordexp_t`.
type Words = [usize; 3];

table! {
    __xstat | __xstat64 | __lxstat | __lxstat64(_, path, out): string(path) => zero: wrote::<libc::stat>(out);
    fstatfs | fstatfs64(_, out) => zero: wrote::<libc::statfs>(out);
    fstatvfs | fstatvfs64(_, out) => zero: wrote::<libc::statvfs>(out);
    // Its path is not checked, since programs call it to learn whether an address is valid.
    access(_);
    canonicalize_file_name(path): string(path);
    name_to_handle_at(_, path, handle, mount): string(path), value::<u32>(handle)
        => zero: wrote_bytes(handle, handle_size(handle)), wrote::<c_int>(mount);
    open_by_handle_at(_, handle): bytes(handle, handle_size(handle));
    wordexp(words, out): string(words) => zero: wrote::<Words>(out);

    // The entry lies in the folder's own block, which may have been closed.
    readdir | readdir64(_) => found(entry): wrote_folder_entry(entry);
    readdir_r | readdir64_r(_, _, out) => zero: wrote_entry(0, out, wrote_folder_entry);
    scandir | scandir64(path, out): string(path) => count: wrote::<Address>(out);
    getmntent_r(_, _, buffer, room): scratch(buffer, int(room)) => found(mount): wrote_mount(mount);

    // With no room, these tell how much is needed.
    getxattr | lgetxattr(path, name, to, room): string(path), string(name)
        => size(len): wrote_bytes(to, len.min(room));
    fgetxattr(_, name, to, room): string(name) => size(len): wrote_bytes(to, len.min(room));
    listxattr | llistxattr(path, to, room): string(path) => size(len): wrote_bytes(to, len.min(room));
    flistxattr(_, to, room) => size(len): wrote_bytes(to, len.min(room));

    tmpnam | tmpnam_r | ctermid(_) => found(name): wrote_string(name);
    ttyname_r | __ttyname_r_chk | ptsname_r | __ptsname_r_chk(_, to) => zero: wrote_string(to);

    freopen | freopen64 | popen | tempnam(first, second): string(first), string(second);
    fdopen(_, mode): string(mode);
    fsetpos | fsetpos64(_, position): touch_value::<libc::fpos_t>(position);
    // libc fills these later, at times that no call of ours sees.
    setbuf(_, buffer): wrote_bytes(buffer, libc::BUFSIZ as usize);
    setbuffer(_, buffer, size): wrote_bytes(buffer, size);
}
