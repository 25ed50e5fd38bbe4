fn main() {
    println!("cargo:rerun-if-env-changed=LIBTORCH");
    let libtorch = std::env::var("LIBTORCH")
        .expect("set LIBTORCH to the folder with libtorch's lib/ and include/");
    println!("cargo:rustc-link-search={libtorch}/lib");
    println!("cargo:rustc-link-lib=torch_cpu");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{libtorch}/lib");
}
