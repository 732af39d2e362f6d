// Paths as the agent sees them.

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const USER_DATA = "/mnt/user-data/";

export const shortPath = (path: string) => path.replaceAll(USER_DATA, "");

export const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/"));
